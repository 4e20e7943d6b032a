"""Each site's latest robots.txt and tdmrep.json, kept so that a release knows what the site wants now."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import time
from urllib.parse import urlsplit

import msgspec
from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.config.outlets import site_name
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.transforms.robots import READ_BYTES, Robots, TdmRules

_SAME_VISIT = 24 * 3600


class _Answer(msgspec.Struct):
    url: str
    fetched_at: float
    content: bytes


def record_rules(home: Home, url: str, status: int, content: bytes = b"") -> None:
    """Keep the last answer to a request for `url`, which is a site's /robots.txt or /.well-known/tdmrep.json.

    Only the file itself, a 404 or a 410 says what the site wants. An error, or a page in its place, changes nothing.
    """
    parts = urlsplit(url)
    if status in (404, 410):
        content = b""
    elif status not in (200, 203) or not _is_rules(parts.path, content):
        return
    # Each answer has a file of its own, replaced whole, so that processes need no lock.
    path = _folder(home) / f"{xxh3_64_hexdigest(f'{parts.netloc.lower()}{parts.path}'.encode())}.json"
    write_atomically(path, msgspec.json.encode(_Answer(url, time(), content[: READ_BYTES + 1])))


def _is_rules(path: str, content: bytes) -> bool:
    text = content[:READ_BYTES].decode("utf-8-sig", "replace").strip().lower()
    if not path.endswith(".json"):
        fields = ("user-agent", "sitemap", "content-signal", "content-usage", "allow", "disallow")
        lines = [line.strip() for line in text.splitlines() if line.partition("#")[0].strip()]
        return not lines or any(line.startswith(fields) for line in lines)
    try:
        return not text or isinstance(msgspec.json.decode(text), list) or "tdm-reservation" in text or text == "{}"
    except (msgspec.DecodeError, RecursionError):
        return False


@dataclass
class SiteRules:
    """The rules of a site's hosts, such as `www.` and `m.`. A page is reserved if any of them reserves it."""

    robots: list[Robots] = field(default_factory=list)
    tdm: list[TdmRules] = field(default_factory=list)

    @cached_property
    def _reserving(self) -> list[Robots | TdmRules]:
        everything: list[Robots | TdmRules] = [*self.robots, *self.tdm]
        return [rules for rules in everything if rules.reserves_any]

    @property
    def reserves_any(self) -> bool:
        return bool(self._reserving)

    @cached_property
    def reserves_site(self) -> bool:
        return any(rules.reserves_site for rules in self._reserving)

    def reserves(self, url: str) -> bool:
        return any(rules.reserves(url) for rules in self._reserving)

    @property
    def barred_ai_crawlers(self) -> list[str]:
        return sorted({name for rules in self.robots for name in rules.barred_ai_crawlers}, key=str.lower)


def load_rules(home: Home) -> dict[str, SiteRules]:
    """By `site_name`. A host that the site's latest crawl did not visit no longer speaks for the site."""
    answers: dict[tuple[str, bool], list[_Answer]] = defaultdict(list)
    for path in sorted(_folder(home).glob("*.json")):
        try:
            answer = msgspec.json.decode(path.read_bytes(), type=_Answer)
        except msgspec.DecodeError as error:
            raise CorpusmillError(f"{path} is damaged ({error}). Delete it, and crawl your outlets again.") from error
        answers[site_name(answer.url), answer.url.endswith(".json")].append(answer)
    sites: dict[str, SiteRules] = defaultdict(SiteRules)
    for (site, is_tdm), found in answers.items():
        latest = max(answer.fetched_at for answer in found)
        contents = {answer.content for answer in found if answer.fetched_at > latest - _SAME_VISIT}
        if is_tdm:
            sites[site].tdm += map(TdmRules, contents)
        else:
            sites[site].robots += map(Robots, contents)
    return dict(sites)


def _folder(home: Home) -> Path:
    return home.archive / "site-rules"
