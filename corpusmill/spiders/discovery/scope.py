from dataclasses import dataclass, field

from corpusmill.config.outlets import Outlet, site_name
from corpusmill.spiders.discovery import addresses


@dataclass
class Scope:
    """Which links belong to a crawl."""

    outlet: Outlet
    subdomains: bool = False
    anywhere: bool = False  # The user chose this very feed or sitemap, so its articles may be on any host.
    folder: str | None = None  # The address of the one section that is wanted.
    moved_to: set[str] = field(default_factory=set)  # Where the front page redirects.

    def has(self, url: str) -> bool:
        if self.folder and not addresses.is_under(url, self.folder):
            return False
        if self.anywhere or self.outlet.claim(url):
            return True
        site = site_name(url)
        return site in self.moved_to or (self.subdomains and any(site.endswith(f".{own}") for own in self.outlet.sites))

    def has_section(self, url: str) -> bool:
        return self.has(url) and site_name(url) in self.outlet.sites | self.moved_to
