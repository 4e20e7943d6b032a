"""The explorer on a real port, in Chromium."""

import re
import shutil
import signal
import threading
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import httpx2 as httpx
import pytest

from corpusmill.config.home import Home
from corpusmill.explorer.server import Server
from corpusmill.warehouse.release.audit import Audit
from tests.report import chromium
from tests.report.chromium import HOSTILE, overflow
from tests.report.warehouse import History, row, store
from tests.sites import Site

browser = chromium.browser


@contextmanager
def serving(home):
    server = Server(home, 0)
    server.home, server.base = home, server.address.partition("?")[0]
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextmanager
def visiting(browser, server, **options):
    """Checks afterwards that the pages asked for nothing from elsewhere, and broke no rule."""
    complaints, requests = [], []
    with browser.new_context(base_url=server.base, **options) as context:
        tab = context.new_page()
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", complaints.append)
        tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(server.address)
        yield tab
    assert complaints == []
    assert [url for url in requests if not url.startswith(server.base)] == []


@pytest.fixture(scope="module")
def server(demo, tmp_path_factory):
    with serving(Home.find(shutil.copytree(demo.home.root, tmp_path_factory.mktemp("explorer") / "data"))) as server:
        yield server


def press(tab, key):
    with tab.expect_navigation():
        tab.keyboard.press(key)


def test_from_a_bar_to_an_article_and_what_was_cut_from_it(browser, server):
    with visiting(browser, server) as tab:
        assert tab.url == server.base  # The token has left the address.
        bar = tab.locator("#growth .plot a").first
        articles = bar.locator("title").text_content().partition(": ")[2]
        bar.click()
        assert tab.inner_text("#count") == articles

        tab.goto("articles?outlet=demo-parola")
        tab.locator(".hits h3 a").first.click()
        assert tab.locator("#cuts del").all_inner_texts() == ["MAYNILA —"]
        assert tab.locator("#text img").evaluate("image => image.naturalWidth") > 0


def test_searching_by_keyboard(browser, server):
    with visiting(browser, server) as tab:
        tab.keyboard.press("/")
        tab.keyboard.type("si")
        press(tab, "Enter")
        assert "și" in tab.locator(".hits mark").all_inner_texts()
        with tab.expect_download() as download:
            tab.get_by_role("link", name="CSV").press("Enter")
        assert download.value.suggested_filename == "articles.csv"
        tab.goto("articles")
        press(tab, "n")
        assert "Page 2 of 3" in tab.inner_text("main")


def test_an_audit_by_keyboard_reaches_the_card(browser, server):
    with visiting(browser, server) as tab:
        tab.goto("audit")
        tab.select_option("[name=release]", "demo-ro@v1")
        tab.fill("[name=size]", "3")
        tab.fill("[name=marker]", "Reader <b>")
        press(tab, "Enter")
        tab.keyboard.type("132")
        tab.keyboard.press("2")
        for key in ("Enter", "Enter", "p"):
            press(tab, key)
        tab.keyboard.press("7")  # The second row, marked anew.
        press(tab, "Enter")
        press(tab, "Enter")
        assert "Reader <b> has marked 3 of 3. The sample is finished." in tab.inner_text("main")
        assert tab.locator("#rates tbody tr").first.inner_text().split()[2:] == ["2", "66.7%", "20.8", "to", "93.9%"]
    audit = Audit.open(server.home, "demo-ro")
    expected = [["furniture", "incomplete"], ["personal_data"], []]
    assert audit.marks("Reader <b>") == dict(zip(audit.sample(3), expected, strict=True))
    assert "66.7%" in (audit.folder / "README.md").read_text("utf-8")


def test_every_page_fits_a_phone_in_the_dark(browser, server):
    with visiting(browser, server, viewport={"width": 360, "height": 700}, color_scheme="dark") as tab:
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 25)"
        tab.goto("articles?reason=near_duplicate")
        pages = [tab.get_attribute(".hits h3 a", "href"), "", "outlet?name=demo-huni", "models", "report"]
        pages += [f"{view}?q=ng" for view in ("articles", "concordance", "frequency", "collocates")]
        for page in (*pages, "audit", "audit?release=demo-fil@v1&marker=a"):
            assert tab.goto(f"./{page}").ok
            assert overflow(tab) == 0, page


def test_hostile_text_stays_text(browser, home):
    texts = dict.fromkeys(("title", "body", "author", "category", "language"), HOSTILE) | {"url": "javascript:alert(1)"}
    history = History(home)
    copy = {"id": "copy", "reason": HOSTILE, "detail": HOSTILE, "duplicate_of": "kept", "body": f"{HOSTILE} <b>x"}
    history.run([texts | {"id": "kept"}, texts, texts | copy], outlet=HOSTILE)
    history.run(0, outlet=HOSTILE, record={"status": "blocked", "error": HOSTILE})
    history.save()
    view = urlencode({"q": HOSTILE[3:], "outlet": HOSTILE, "rows": "all"})
    pages = ["", "article?id=kept&q=script", "article?id=copy", f"outlet?{urlencode({'name': HOSTILE})}"]
    pages += [f"articles?{view}", "concordance?q=script", "frequency?q=script", "collocates?q=script"]
    with serving(home) as server, visiting(browser, server, viewport={"width": 360, "height": 700}) as tab:
        for page in pages:
            tab.goto(f"./{page}")
            assert "<script>" in tab.inner_text("main"), page
            assert tab.locator("body script, body img, [onerror], [style], [href^=javascript]").count() == 0
            assert overflow(tab) == 0, page


def test_another_site_gets_nothing_even_while_the_cookie_is_set(browser, server):
    audit = Audit.open(server.home, "demo-fil")
    fields = {"release": "demo-fil@v1", "marker": "other", "id": audit.sample(1)[0]}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    with Site() as other, browser.new_context() as context:
        other.pages["/"] = (
            f'<iframe src="{server.base}"></iframe><form action="{server.base}audit" method="post">{inputs}<button>'
        )
        tab = context.new_page()
        tab.goto(server.address)
        tab.goto(other.url)
        assert "Overview" not in tab.frames[1].content()
        with tab.expect_navigation() as posted:
            tab.click("button")
        assert posted.value.status == 403
    assert audit.marks("other") == {}


def test_the_command_prints_an_address_that_is_the_only_way_in(home, corpusmill):
    assert "There is no data" in corpusmill("explore", ok=False).stderr
    store(home, [row()])
    with corpusmill.start("explore", "--port", 0) as process, httpx.Client(trust_env=False) as client:
        try:
            address = process.stdout.readline().strip()
            base, port = address.partition("?")[0], urlsplit(address).port
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            for path in ("", "articles?format=csv", "report", "style.css", "?token=guess", "?token=ț"):
                assert client.get(base + path).status_code == 403
            for headers in ({"Host": f"site.example:{port}"}, {"Origin": "http://site.example"}, {"Origin": "null"}):
                assert client.get(address, headers=headers).status_code == 403
            assert "default-src 'none'" in client.get(address).headers["Content-Security-Policy"]
            assert "Podul a fost reparat" in client.get(f"{base}articles").text
            assert "Give another --port" in corpusmill("explore", "--port", port, ok=False).stderr
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert "Traceback" not in process.stderr.read()
