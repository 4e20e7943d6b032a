from corpusmill.orchestration.settings import check_training  # noqa: F401
