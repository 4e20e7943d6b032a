"""A site with the mishaps that made format 1 lose articles. It imports only what version 0.1.0's tests had."""

import threading
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.sites import page, story

HOST, PORT = "127.0.14.1", 47314  # Stored addresses name them.
ORIGIN = f"http://{HOST}:{PORT}"
BACK_SOON = (
    "Site-ul nostru este în mentenanță în aceste momente și lucrăm pentru ca totul să revină la normal cât mai "
    "repede. Vă mulțumim pentru răbdare și vă rugăm să reveniți mai târziu."
)
PATHS = {
    **{number: f"/stiri/o-stire-obisnuita-{number}" for number in range(4)},
    **{number: f"/stire.php?newsid={number}" for number in range(10, 14)},
    **{number: f"/articol.php?ref={number}" for number in range(20, 24)},
    **{number: f"/stiri/din-timpul-penei-{number}" for number in range(30, 34)},
    **{number: f"/stiri/din-scurta-pana-{number}" for number in range(40, 44)},
    50: "/stiri/pe-doua-pagini-50",
}


def pages(is_well):
    found = {path: story(number, "ro").html() for number, path in PATHS.items()}
    for number in range(10, 14):
        found[PATHS[number]] = story(number, "ro").html(f'<link rel="canonical" href="{ORIGIN}/stire.php">')
    if not is_well:
        found |= {PATHS[number]: page(f"<p>{BACK_SOON}</p>") for number in range(30, 34)}
        found |= {
            PATHS[number]: page("<p>Revenim imediat, vă mulțumim pentru răbdare.</p>") for number in range(40, 44)
        }
    paragraphs = story(50, "ro").paragraphs
    found[PATHS[50]] = story(50, "ro", paragraphs=paragraphs[:2]).html(f'<link rel="next" href="{PATHS[50]}?page=2">')
    found[f"{PATHS[50]}?page=2"] = story(50, "ro", paragraphs=paragraphs[2:]).html()
    items = (
        f"<item><title>{story(number, 'ro').title}</title><link>{ORIGIN}{escape(path)}</link></item>"
        for number, path in PATHS.items()
    )
    return found | {"/feed": f'<?xml version="1.0"?><rss version="2.0"><channel>{"".join(items)}</channel></rss>'}


@contextmanager
def serving(is_well):
    served = pages(is_well)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_unchanged = self.path == "/feed" and self.headers["If-None-Match"]
            self.send_response(304 if is_unchanged else 200 if self.path in served else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(b"" if is_unchanged else served.get(self.path, "").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, PORT), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
