"""What a site says about crawling it and about mining its text: robots.txt and tdmrep.json."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

import msgspec
from protego import Protego

ROBOT_NAME = "corpusmill"
# Rules for these do not bind us. They are shown, since they hint at what a publisher wants.
AI_CRAWLERS = (
    *("AI2Bot", "Amazonbot", "anthropic-ai", "Applebot-Extended", "Bytespider", "CCBot", "ChatGPT-User", "Claude-Web"),
    *("ClaudeBot", "cohere-ai", "Diffbot", "FacebookBot", "Google-Extended", "GPTBot", "Meta-ExternalAgent"),
    *("OAI-SearchBot", "omgili", "omgilibot", "PerplexityBot", "Timpibot", "YouBot"),
)

READ_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB.
_AGENT = re.compile(r"\s*user[- ]?agent[\s:]+(\*(?![^\s#])|\*?[\w-]*)", re.IGNORECASE)
_DISALLOW = re.compile(r"\s*disallow\s*:\s*([^\s#]+)", re.IGNORECASE)
_MOST_PATHS = 200
_NO_TRAINING = re.compile(r"\b(?:ai-train|train-ai) ?= ?no?\b", re.IGNORECASE)
_TRAINING = re.compile(r"\b(?:ai-train|train-ai) ?=", re.IGNORECASE)


class Robots:
    def __init__(self, content: bytes = b"") -> None:
        lines = content[:READ_BYTES].decode("utf-8-sig", "replace").splitlines()
        if len(content) > READ_BYTES:
            lines.pop()  # Half a rule would say something else.
        self._lines = lines
        lines = list(map(_with_plain_agent, lines))
        self._rules = Protego.parse("\n".join(lines))
        self._signal_lines = _signals_as_rules(lines)
        self._signals = Protego.parse("\n".join(self._signal_lines))
        self.crawl_delay = self._rules.crawl_delay(ROBOT_NAME) or 0.0
        if rate := self._rules.request_rate(ROBOT_NAME):
            self.crawl_delay = max(self.crawl_delay, min(rate.seconds, 10**9) / min(rate.requests, 10**9))
        self.sitemaps = list(self._rules.sitemaps)

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, ROBOT_NAME)

    def reserves(self, url: str) -> bool:
        """Whether a Content-Signal keeps this page from AI training."""
        return not self._signals.can_fetch(url, ROBOT_NAME)

    @property
    def reserves_any(self) -> bool:
        """False if no page can be reserved."""
        return any(line.startswith("Disallow") for line in self._signal_lines)

    @cached_property
    def reserves_site(self) -> bool:
        allowed = [line.removeprefix("Allow: ") for line in self._signal_lines if line.startswith("Allow")]
        return _everywhere(self.reserves, allowed)

    @cached_property
    def barred_ai_crawlers(self) -> list[str]:
        """The well-known AI crawlers that it names, and bars from the site or from a part that is open to us."""
        groups: dict[str, list[list[str]]] = {}
        rules: list[str] = []
        for line in self._lines:
            if found := _AGENT.match(line):
                rules = [] if rules else rules
                named = groups.setdefault(found[1].lower().lstrip("*"), [])
                if not named or named[-1] is not rules:
                    named.append(rules)
            elif line.partition("#")[0].strip():
                rules.append(line)
        return [
            name for name in AI_CRAWLERS if self._bars([r for group in groups.get(name.lower(), ()) for r in group])
        ]

    def _bars(self, rules: list[str]) -> bool:
        theirs = Protego.parse("\n".join(["User-agent: *", *rules]))
        paths = [found[1] for found in map(_DISALLOW.match, rules) if found][:_MOST_PATHS]
        return any(
            not theirs.can_fetch(page := _page_at(path), ROBOT_NAME) and (not path.strip("/*") or self.allows(page))
            for path in paths
        )


def _page_at(pattern: str) -> str:
    return "http://site/" + pattern.lstrip("/").removesuffix("$").replace("*", "any")


def _everywhere(reserves: Callable[[str], bool], exceptions: Iterable[str]) -> bool:
    """Rules are prefixes, so it is enough to try the front page, any other page, and each possible exception."""
    return all(reserves(_page_at(path)) for path in ("/", "/~any/page", *exceptions))


def _with_plain_agent(line: str) -> str:
    """Protego would miss `corpusmill/1.0`, and would copy every rule for each of the other robots of its group."""
    if not (found := _AGENT.match(line)):
        return line
    name = found[1].lower().lstrip("*") or found[1]
    return f"User-agent: {name if name in ('*', ROBOT_NAME) else 'another'}"


def _signals_as_rules(robots: list[str]) -> list[str]:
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
    return lines


class _TdmRule(msgspec.Struct, rename="kebab"):
    location: str = ""
    tdm_reservation: int | bool | str | None = None

    @property
    def reserves(self) -> bool:
        return self.tdm_reservation in (1, "1")


class TdmRules:
    """The rules of `/.well-known/tdmrep.json`. The first that matches a page decides."""

    def __init__(self, content: bytes = b"") -> None:
        try:
            found = msgspec.json.decode(
                content[:READ_BYTES].decode("utf-8-sig", "replace"), type=list[_TdmRule] | _TdmRule
            )
        except (msgspec.DecodeError, RecursionError):
            found = []
        rules = found if isinstance(found, list) else [found]
        self._rules = [(Protego.parse(f"User-agent: *\nDisallow: {rule.location}"), rule.reserves) for rule in rules]
        self._exceptions = [rule.location for rule in rules if not rule.reserves]
        self.reserves_any = len(self._exceptions) < len(rules)

    def reserves(self, url: str) -> bool:
        return next((reserved for place, reserved in self._rules if not place.can_fetch(url, ROBOT_NAME)), False)

    @cached_property
    def reserves_site(self) -> bool:
        return _everywhere(self.reserves, self._exceptions)
