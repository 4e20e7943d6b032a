"""The time of `backfill` from the Wayback Machine, from WordPress and for photos, and of running it again.

The archive and the site are on loopback, with no waits, and the pages are small and model-written. The figures are
therefore corpusmill's own work, with start-up: a real service's limits allow 8 pages a second at most.
`--set pages=N` is the number of stories. `ccnews_year` measures CC-NEWS.
"""

from collections.abc import Iterator

import tomlkit

from benchmarks.harness import Bench, Figure
from benchmarks.support.measure import corpusmill
from tests.sites import Reply, Site, photo, story
from tests.spiders.archives import Archive, wordpress


def run(bench: Bench) -> Iterator[Figure]:
    size = bench.count("pages", 300, 3)
    with Site() as site, Archive(rows=10_000) as archive:
        stories = [story(number, "ro", image=f"{site.url}/foto/{number}.jpg") for number in range(size)]
        wordpress(site, stories)
        for number, one in enumerate(stories):
            archive.capture(site.url + one.path, one.html())
            site.pages[f"/foto/{number}.jpg"] = Reply(photo(number), type="image/jpeg")
        settings = {
            "outlets": {"ziar": {"url": site.url, "language": "ro"}},
            "archives": {"wayback": archive.url, "wait_factor": 0},
        }
        steps = {
            "From the Wayback Machine": ("archived", "wayback", f"Kept {size:,},"),
            "  Again, with nothing new": ("archived", "wayback", "Kept 0,"),
            "  Their photos": ("archived", "photos", f"Added {size:,} photos"),
            "From WordPress": ("posts", "wordpress", f"Kept {size:,},"),
        }
        for what, (folder, source, expected) in list(steps.items())[: bench.size(None, 1)]:
            (home := bench.work / folder).mkdir(exist_ok=True)
            (home / "corpusmill.toml").write_text(tomlkit.dumps(settings))
            done = corpusmill(home, "backfill", "ziar", "--from", source, "--delay", 0)
            assert expected in done.output, done.output
            yield Figure(f"{what}, {size:,} stories", done.cpu, "CPU-s")
