import json
import shutil

import pytest

from tests.sites import Reply, listing, redirect, story
from tests.spiders.pages import CHALLENGE, paths, shell

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")


def fills_from(path):
    return f'fetch("{path}").then(r => r.text()).then(html => document.documentElement.innerHTML = html);'


@needs_chromium
def test_shells_are_rendered_and_their_scripts_are_kept_in_bounds(mill, site, other_site):
    one, dropped, plain = story(3), story(2), story(1)
    private = other_site.url
    strays = (
        f'fetch("{private}/a").catch(() => 0); fetch("/hop").catch(() => 0); fetch("/barred").catch(() => 0);'
        f'new Image().src = "{private}/b"; new WebSocket("ws://{other_site.name}/c");'
        f'navigator.sendBeacon("{private}/d");'
        f'document.body.append(Object.assign(document.createElement("iframe"), {{src: "{private}/e"}}));'
        f"new Worker(URL.createObjectURL(new Blob([{json.dumps(f'fetch({private!r})')}])));"
    )
    site.add([plain])
    site.pages |= {
        "/robots.txt": site.robots("Disallow: /barred"),
        "/": shell(fills_from("/api/front")),
        "/api/front": listing([one, dropped, plain]),
        one.path: shell(strays + fills_from("/api/one")),
        "/api/one": one.html(),
        "/hop": redirect(f"{private}/f"),
        dropped.path: shell(fills_from("/api/dropped")),
        "/api/dropped": None,
    }
    run = mill.crawl(site.url)
    assert (run.status, run.failed, mill.stored()) == ("ok", 1, paths([one, plain]))
    assert (site.count(one.path), site.count("/hop"), site.count("/barred"), other_site.log) == (1, 1, 0, [])


@needs_chromium
def test_an_outlet_can_ask_for_a_browser_which_is_never_shown_a_challenge(mill, site):
    one, walled = story(2), story(1)
    ending = "Idinagdag ng script ang huling talatang ito matapos mabuksan ang pahina sa browser."
    script = f'<script>document.querySelector(".story").insertAdjacentHTML("beforeend", "<p>{ending}</p>")</script>'
    site.pages |= {one.path: one.html() + script, walled.path: Reply(CHALLENGE), "/feed": site.feed([one, walled])}
    mill.outlets["paper"] = {"url": f"{site.url}/feed", "render": True}
    assert mill.crawl("paper").blocked == 1
    [(body,)] = mill.sql("SELECT body FROM articles")
    assert body.endswith(ending)
    assert not any("challenge-platform" in path for path in site.paths)


def test_without_a_browser_there_is_one_message_and_the_pages_stay_due(mill, site, caplog):
    *shells, plain = site.publish(4, photos=False)
    site.pages |= dict.fromkeys(paths(shells), shell(fills_from("/api")))
    mill.options |= {"chromium": "/nowhere/chromium", "runs_to_retry": 1}
    run = mill.crawl(site.url)
    assert (run.failed, mill.stored(), caplog.text.count("Install Chromium")) == (3, [plain.path], 1)
    site.add(shells)
    assert mill.crawl(site.url).kept == 3
