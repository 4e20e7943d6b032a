from corpusmill.spiders.state import CrawlState as Memory  # noqa: F401
from corpusmill.spiders.state import Settled, Stretch  # noqa: F401
