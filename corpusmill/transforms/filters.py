from corpusmill.transforms.steps import too_short

__all__ = ["too_short"]
