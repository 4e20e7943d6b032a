import csv
import tomllib

import pytest
from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.spiders.restore import restore_release
from corpusmill.transforms.masking import mask
from corpusmill.warehouse.release import releases_holding_removed
from corpusmill.warehouse.release.maintenance import verify
from corpusmill.warehouse.release.manifest import RepeatedLine
from corpusmill.warehouse.release.restore import Links, restore_text
from tests.release.corpus import by_number, release, row, rows_of, store, take_down
from tests.sites import Reply, Site, story

FOOTER = "Ang kuwentong ito ay hatid ng panaderya ni Aling Nena na bukas mula umaga hanggang gabi sa kanto ng bayan."
CONTACT = "Ang kapitan ng barangay ay sumasagot sa 0917 555 0101 tuwing umaga ayon sa kaniyang kalihim sa bayan."


def told(number):
    return story(
        number,
        paragraphs=[*story(number).paragraphs[:2], *[CONTACT] * (number == 0), FOOTER, *story(number).paragraphs[2:]],
    )


def test_restore_rebuilds_the_text_and_reports_the_rest(home, corpusmill, tmp_path):
    maker = Home.find(tmp_path / "maker")
    with Site() as site:
        stories = site.add(map(told, range(15)))[::-1]
        rows = [row(n, body="\n".join(one.paragraphs), url=site.url + one.path) for n, one in enumerate(stories)]
        store(maker, [*rows, row(15, url=None)])
        full, links = release(maker), release(maker, "links", links_only=True)
        site.pages[stories[1].path] = story(1, paragraphs=story(99).paragraphs).html()
        site.pages[stories[2].path] = Reply(status=410)
        site.pages[stories[5].path] = Reply(status=403)

        command = ("releases", "restore", links.folder, "--delay", "0", "--allow-host", site.name)
        first = corpusmill(*command, ok=False)
        assert "12 same" in first.stderr and "1 pages could not be fetched" in first.stderr
        site.add([stories[5]])
        second = corpusmill(*command, "--out", tmp_path / "whole")
        assert site.count(stories[0].path) == 1 and "13 same" in second.stderr

    with (home.releases / "links-restored.restored.csv").open(encoding="utf-8-sig") as report:
        outcomes = {line["url"].removeprefix(site.url): line["outcome"] for line in csv.DictReader(report)}
    assert outcomes == {stories[1].path: "changed", stories[2].path: "gone", "": "no_address"}
    restored = by_number(tmp_path / "whole")
    original = {one["id"]: one for one in rows_of(full.folder)}
    assert sorted(restored) == [0, 1, *range(3, 15)] and verify(tmp_path / "whole") == []
    for number, one in restored.items():
        names = ("split", "category", "outlet", "published_at", *["body"] * (number != 1))
        assert [one[name] for name in names] == [original[one["id"]][name] for name in names]
    assert "[PHONE]" in restored[0]["body"]

    take_down(home, site.url + stories[5].path)
    assert [record.label for record in releases_holding_removed(home)] == ["links-restored@v2"]


def test_the_lines_that_an_old_manifest_lists_are_dropped_again(home, tmp_path):
    maker = Home.find(tmp_path / "maker")
    store(maker, range(10))
    links = Links.read(release(maker, links_only=True).folder)
    links.manifest.boilerplate = [RepeatedLine("tala", None, xxh3_64_hexdigest(mask(CONTACT).encode()), 10)]
    store(home, [row(n, CONTACT) for n in range(10)])
    restored = restore_text(home, Settings(), links, {}, "restored", None)
    assert restored.outcomes == {"same": 10}
    assert by_number(restored.release.folder)[0]["words"] == len(row(0).body.split())


def test_a_list_from_elsewhere_cannot_name_a_private_host(home, tmp_path):
    maker = Home.find(tmp_path / "maker")
    with Site() as site:
        store(maker, [row(n, url=f"{site.url}/kuwento-{n}") for n in range(5)])
        with pytest.raises(CorpusmillError, match="has its text already"):
            restore_release(home, Settings(), release(maker).folder)
        with pytest.raises(CorpusmillError, match="would be empty"):
            restore_release(home, Settings(), release(maker, links_only=True).folder, delay=0)
        assert not site.log


def test_the_makers_language_settings_are_in_the_card_and_are_required(home):
    tables = {"languages": {"fil": {"read_also": ["Basaha usab"], "categories": {"Sports": ["dula"]}}}}
    store(home, range(10), **tables)
    folder = release(home, settings=tables, links_only=True).folder
    with pytest.raises(CorpusmillError, match=r"another `read_also`.*README"):
        Links.read(folder).languages(Settings())
    shown = (folder / "README.md").read_text().split("as it was here:")[1].split("Cite it")[0]
    assert Links.read(folder).languages(Settings(tomllib.loads(shown)))["fil"].read_also == ("Basaha usab",)


def test_a_crawl_learns_of_an_opt_out_though_nothing_is_new(home, corpusmill, tmp_path):
    with Site() as site, Site() as other:
        others = [row(n, url=f"{other.url}/kuwento-{n}") for n in range(10, 20)]
        stories = site.add(map(story, range(5)))
        crawl = ("crawl", *(site.url + one.path for one in stories), "--language", "fil", "--delay", "0")
        corpusmill(*crawl)
        store(home, others)
        links = release(home, "links", links_only=True)
        site.pages["/robots.txt"] = "User-agent: *\nContent-Signal: ai-train=no\n"
        corpusmill.start(*crawl).communicate()
        made = release(home)
        assert (links.rows, made.rows, made.withheld) == (15, 10, {"opt_out": 5})

        reader = Home.find(tmp_path / "reader")
        store(reader, others)
        restored = restore_release(reader, Settings(), links.folder, delay=0, allow_hosts=[site.name, other.name])
        assert restored.outcomes == {"same": 10, "opt_out": 5}
        assert [site.count(one.path) for one in stories] == [1] * 5
