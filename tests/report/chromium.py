"""One Chromium for a module's tests, and a text that would run if a page took it for markup."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = """"'></title></svg></style><script>document.title='owned'</script><img src=/x onerror=alert(1)>{{ 7 * 7 }}"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


def overflow(tab):
    return tab.evaluate("document.documentElement.scrollWidth - innerWidth")
