from corpusmill.spiders.log import CrawlLog as Ledger  # noqa: F401
from corpusmill.spiders.log import Reading  # noqa: F401
from corpusmill.spiders.log import worse as graver  # noqa: F401
