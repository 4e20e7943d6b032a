"""Signs that a passing fault of the site has spoiled a page that came with status 200."""

from corpusmill.records import Page

_SHORT_CHARACTERS = 500
_CONTAINERS = (b"div", b"article", b"main")


def is_short(page: Page) -> bool:
    """An error message may stand in the place of its story."""
    return len(page.body) < _SHORT_CHARACTERS and not page.problem


def is_cut_off(html: bytes) -> bool:
    """A minifier leaves out `</html>` too, but it closes the containers."""
    return html.rfind(b"</html") < 0 and any(html.count(b"<" + tag) > html.count(b"</" + tag) for tag in _CONTAINERS)
