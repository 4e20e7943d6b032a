import pytest

from corpusmill.config.settings import Settings
from corpusmill.spiders.crawl import crawl
from corpusmill.warehouse.storage.catalog import connect
from tests.sites import Site


@pytest.fixture
def site():
    with Site() as served:
        yield served


@pytest.fixture
def other_site():
    with Site() as served:
        yield served


class Mill:
    """Crawls in this process, with no delay unless one is given."""

    def __init__(self, home):
        self.home = home
        self.outlets = {}
        self.options = {"tries": 2}

    @property
    def settings(self):
        return Settings({"outlets": self.outlets, "crawl": self.options})

    def crawl_all(self, *targets, **options):
        return crawl(self.home, self.settings, targets, **{"delay": 0, **options})

    def crawl(self, target, **options):
        [run] = self.crawl_all(target, **options)
        return run

    def sql(self, query):
        with connect(self.home) as database:
            return database.sql(query).fetchall()

    def stored(self):
        """The paths of the kept articles, sorted."""
        return sorted("/" + url.split("/", 3)[3] for (url,) in self.sql("SELECT url FROM articles"))


@pytest.fixture
def mill(home):
    return Mill(home)
