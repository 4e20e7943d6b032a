"""What a site says about crawling it and about mining its text: robots.txt and tdmrep.json."""

import re

import msgspec
from protego import Protego

from corpusmill.spiders.settings import ROBOT_NAME

_READ_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB.
_AGENT = re.compile(r"\s*user[- ]?agent[\s:]+(\*(?![^\s#])|\*?[\w-]*)", re.IGNORECASE)
_NO_TRAINING = re.compile(r"\b(?:ai-train|train-ai) ?= ?no?\b", re.IGNORECASE)
_TRAINING = re.compile(r"\b(?:ai-train|train-ai) ?=", re.IGNORECASE)


class Robots:
    def __init__(self, content: bytes = b"") -> None:
        lines = content[:_READ_BYTES].decode("utf-8-sig", "replace").splitlines()
        if len(content) > _READ_BYTES:
            lines.pop()  # Half a rule would say something else.
        lines = list(map(_with_plain_agent, lines))
        self._rules = Protego.parse("\n".join(lines))
        self._signals = Protego.parse(_signals_as_rules(lines))
        self.crawl_delay = self._rules.crawl_delay(ROBOT_NAME) or 0.0
        if rate := self._rules.request_rate(ROBOT_NAME):
            self.crawl_delay = max(self.crawl_delay, min(rate.seconds, 10**9) / min(rate.requests, 10**9))
        self.sitemaps = list(self._rules.sitemaps)

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, ROBOT_NAME)

    def reserves(self, url: str) -> bool:
        """Whether a Content-Signal keeps this page from AI training."""
        return not self._signals.can_fetch(url, ROBOT_NAME)


def _with_plain_agent(line: str) -> str:
    """Protego would miss `corpusmill/1.0`, and would copy every rule for each of the other robots of its group."""
    if not (found := _AGENT.match(line)):
        return line
    name = found[1].lower().lstrip("*") or found[1]
    return f"User-agent: {name if name in ('*', ROBOT_NAME) else 'another'}"


def _signals_as_rules(robots: list[str]) -> str:
    """Content signals have the groups and paths of crawl rules, so they are rewritten for the same parser."""
    lines: list[str] = []
    agents, previous = ["User-agent: *"], ""  # A signal above every group speaks to everyone.
    for line in robots:
        field, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
        field = field.lower()
        if field == "user-agent":
            agents = agents if previous == field else []
            agents.append(line)
        elif field in ("content-signal", "content-usage") and _TRAINING.search(value):
            path = value.split()[0] if value.startswith("/") else "/"
            lines += [*agents, f"{'Disallow' if _NO_TRAINING.search(value) else 'Allow'}: {path}"]
            agents = []  # Groups without a signal are left out, so that they do not hide the one for everyone.
        previous = field or previous
    return "\n".join(lines)


class _TdmRule(msgspec.Struct, rename="kebab"):
    location: str = ""
    tdm_reservation: int | bool | str | None = None


class TdmRules:
    """The rules of `/.well-known/tdmrep.json`. The first that matches a page decides."""

    def __init__(self, content: bytes = b"") -> None:
        try:
            found = msgspec.json.decode(
                content[:_READ_BYTES].decode("utf-8-sig", "replace"), type=list[_TdmRule] | _TdmRule
            )
        except (msgspec.DecodeError, RecursionError):
            found = []
        self._rules = [
            (Protego.parse(f"User-agent: *\nDisallow: {rule.location}"), rule.tdm_reservation in (1, "1"))
            for rule in (found if isinstance(found, list) else [found])
        ]

    def reserves(self, url: str) -> bool:
        return next((reserved for place, reserved in self._rules if not place.can_fetch(url, ROBOT_NAME)), False)
