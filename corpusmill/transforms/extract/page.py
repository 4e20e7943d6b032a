from collections.abc import Collection
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from w3lib.encoding import html_to_unicode

from corpusmill.records import Page, Response
from corpusmill.transforms.extract.declared import Declared
from corpusmill.transforms.urls import article_key, site_name


def extract_page(response: Response, *, selector: str | None = None, site_images: Collection[str] = ()) -> Page:
    tree = LexborHTMLParser(html_to_unicode(response.headers.get("content-type"), response.body)[1])
    declared = Declared(tree)
    heading = tree.css_first("h1") or tree.css_first("title")
    image = declared.first("og:image")
    link = declared.links.get("canonical")
    page = Page(
        canonical_url=link if link and article_key(link) and site_name(link) == site_name(response.url) else None,
        title=declared.first("ld:headline", "og:title") or (heading.text().strip() if heading else None),
        author=declared.first("ld:author", "author"),
        date_text=declared.first("ld:datePublished", "article:published_time"),
        category_raw=declared.first("ld:articleSection", "article:section"),
        image_url=urljoin(response.url, image) if image and image not in site_images else None,
    )
    try:
        root = tree.css_first(selector) if selector else None
    except SelectolaxError:
        root = None
    if root and root.css("p"):
        page.extractor = "selector"
    else:
        parents = [p.parent for p in tree.css("p")[:500] if p.parent]
        root = max(parents, key=lambda n: sum(len(c.text()) for c in n.iter() if c.tag == "p"), default=None)
    if root:
        page.body = "\n".join(filter(None, (" ".join(p.text().split()) for p in root.css("p, h2"))))
    if response.status == 202:
        page.problem = "challenge"
    elif not page.body:
        page.problem = "shell" if tree.css_first("script") else "not_article"
    return page
