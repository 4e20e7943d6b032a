from corpusmill.spiders.outcomes import TempDatabase as Scratch  # noqa: F401
