import json
from itertools import pairwise

from tests.sites import Reply, listing, page, story

CHALLENGE = page(
    "<h1>Checking your browser before accessing the site</h1><p>Enable JavaScript and cookies to continue</p>"
    '<script src="/cdn-cgi/challenge-platform/h/b/orchestrate/chl_page/v1"></script>',
    title="Just a moment...",
)
ENGLISH = page("<p>The harbour was closed on Monday after a storm, and the ferries will not sail this week.</p>" * 9)


def stories(site, numbers, **changes):
    return site.add(story(number, **changes) for number in numbers)


def paths(some):
    return sorted(one.path for one in some)


def requested(site, some):
    return sorted(path for path in site.paths if path in paths(some))


def gaps(site):
    return [later - earlier for earlier, later in pairwise(sorted(hit.time for hit in site.log))]


def as_json(value, **headers):
    return Reply(json.dumps(value), type="application/json", headers=headers)


def paginate(site, some, first="/", later="/page/{}", link='<a rel="next" href="{url}">Susunod</a>', size=3, extra=""):
    chunks = [some[start : start + size] for start in range(0, len(some), size)]
    for number, chunk in enumerate(chunks, 1):
        more = link.format(url=later.format(number + 1), number=number + 1) if number < len(chunks) else ""
        site.pages[first if number == 1 else later.format(number)] = listing(chunk, more + extra)


def shell(script):
    return page(f'<div id="root"></div><noscript>You need to enable JavaScript.</noscript><script>{script}</script>')
