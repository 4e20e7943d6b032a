from corpusmill.spiders.outcomes import CLOSED, TRIED, Links  # noqa: F401
from corpusmill.spiders.outcomes import Outcome as Fate  # noqa: F401
