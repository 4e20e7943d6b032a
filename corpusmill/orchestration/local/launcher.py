from corpusmill.orchestration.launcher import Login, serve  # noqa: F401
