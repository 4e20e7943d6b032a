"""Which outlet and file a row or a page belongs to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from corpusmill.config.outlets import Aliases, Outlet, outlet_for_url, site_name
from corpusmill.errors import CorpusmillError
from corpusmill.tabular import snake_case
from corpusmill.text import composed

UNKNOWN_OUTLET = "imported"
_ADDRESS = re.compile(r"https?://\S+|(?:[\w-]++\.)++[a-z]{2,}(?:/\S*)?", re.IGNORECASE)


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None


def source_name(path: Path) -> str:
    """As text, even where the name on disk is not UTF-8."""
    return os.fsencode(path.name).decode(errors="replace")


class OutletNames:
    def __init__(self, outlets: dict[str, Outlet]) -> None:
        self._outlets = outlets
        self.resolve = Aliases(outlets).resolve
        self._by_spelling = {_spelling(o.title): o.name for o in outlets.values() if o.title}
        self._by_spelling |= {_spelling(name): name for name in outlets}
        self._shared_sites = {site for o in outlets.values() if o.paths or o.skip for site in o.sites}
        self._labels: dict[str, tuple[str, str | None]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return OutletNames, (self._outlets,)  # Without the cache, which can hold a million sites.

    def of_document(self, label: str | None, url: str | None) -> str:
        return self.of_label(label, url) if label else self.of_url(url)

    def of_url(self, url: str | None) -> str:
        if not url or not is_address(url):
            return UNKNOWN_OUTLET
        return self.of_label("/".join(url.split("/", 3)[:3]), url)

    def of_label(self, label: str, url: str | None = None) -> str:
        """The registry's name for what a column or an option calls an outlet; failing that, the label itself."""
        if label not in self._labels:
            self._labels[label] = self._look_up(label)
        name, shared_site = self._labels[label]
        # Where one host carries several outlets, the article's own address tells which.
        return self._of_address(url) if shared_site and url and site_name(url) == shared_site else name

    def _look_up(self, label: str) -> tuple[str, str | None]:
        if label in self._outlets or not is_address(label):
            return self._by_spelling.get(_spelling(label), composed(" ".join(label.split()))), None
        site = site_name(label)
        return self._of_address(label), site if site in self._shared_sites else None

    def _of_address(self, url: str) -> str:
        outlet = outlet_for_url(url, self._outlets)
        return outlet.name if outlet else site_name(url) or UNKNOWN_OUTLET

    def is_site(self, label: str) -> bool:
        """Whether the label says which addresses are the outlet's."""
        return is_address(label) or self.resolve(self.of_label(label)) in self._outlets

    def check_sites(self, labels: Iterable[str]) -> None:
        for label in labels:
            if not self.is_site(label):
                raise CorpusmillError(
                    f"There is no outlet `{label}`. Give a name from `corpusmill outlets list`, or a host such as "
                    "example.ro."
                )

    def is_among(self, url: str, labels: Iterable[str]) -> bool:
        name, site = self.resolve(self.of_url(url)), site_name(url)
        return any(
            label.lower().removeprefix("www.") == site or self.resolve(self.of_label(label)) == name for label in labels
        )


def spellings_of_one(outlets: Iterable[str]) -> list[str]:
    """The first of these names that differ only in case, accents or punctuation. Such hosts are different sites."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in sorted(outlets):
        if not is_address(name) and (spelling := _spelling(name)):
            groups[spelling].append(name)
    return next((names for names in groups.values() if len(names) > 1), [])


def _spelling(name: str) -> str:
    """The outlet that this finds is part of each row's id, so it must never fold more or less than it does."""
    return snake_case(name).replace("_", "")
