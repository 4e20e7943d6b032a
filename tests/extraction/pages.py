"""Model-written stories, and pages in many layouts to hold them."""

import json
from datetime import UTC, datetime

from corpusmill.records import Response
from corpusmill.transforms.extract import extract_page

URL = "https://ziar.example/local/podul-peste-olt-se-redeschide-4821"
TITLE = "Podul peste Olt se redeschide după doi ani de lucrări"
STORY = [
    "Podul peste Olt se redeschide luni dimineață, după doi ani în care șoferii din țară au ocolit treizeci de "
    "kilometri prin satele vecine, a anunțat consiliul județean.",
    "Constructorul a înlocuit toate grinzile și a lărgit trotuarele. Lucrarea a costat 41 de milioane de lei, cu o "
    "cincime mai mult decât prevedea contractul inițial.",
    "„Am așteptat destul. De acum ajung la serviciu în zece minute”, a spus o asistentă care face naveta zilnic.",
    "Camioanele de peste douăzeci de tone nu vor putea trece până în primăvară, când se încheie probele de rezistență.",
    "Primarii din zonă cer acum și repararea drumului de ocolire, distrus de traficul greu din ultimele două ierni.",
]
FILIPINO_TITLE = "Mga mangingisda sa Bataan, balik-laot na"
FILIPINO = [
    "MANILA, Philippines — Balik-laot na ang mahigit tatlong daang mangingisda sa Bataan matapos alisin kahapon ng "
    "pamahalaang panlalawigan ang pagbabawal sa pangingisda.",
    "Ayon sa tanggapan ng agrikultura, malinis na ang tubig batay sa tatlong magkakasunod na pagsusuri.",
    "“Salamat at may maiuuwi na ulit kami,” sabi ng isang bangkero sa bayan ng Limay.",
    "Inaasahang bababa ang presyo ng galunggong sa mga palengke sa susunod na linggo.",
]
HEADLINES = [
    "Guvernul amână din nou legea pensiilor speciale",
    "Prețul benzinei scade pentru a treia săptămână la rând",
    "Echipa de handbal s-a calificat în semifinale după prelungiri",
    "Meteorologii anunță ninsori la munte de joi seară",
    "Un spital nou va fi construit la marginea orașului",
]
OTHER_PROSE = [
    "Ministrul a explicat că proiectul mai are nevoie de două avize, iar sindicatele amenință cu proteste în fața "
    "sediului dacă discuțiile nu sunt reluate până la sfârșitul lunii.",
    "Un litru costă acum cu douăzeci de bani mai puțin decât la începutul toamnei, arată datele strânse din marile "
    "orașe, iar analiștii se așteaptă la noi ieftiniri.",
    "Portarul a apărat două aruncări de la șapte metri în ultimele secunde, iar sala plină a sărbătorit prima "
    "calificare din ultimii unsprezece ani.",
    "Stratul de zăpadă va ajunge la o jumătate de metru pe creste, iar drumarii au pregătit deja utilajele pentru "
    "trecătorile cele mai circulate.",
    "Clădirea va avea patru sute de paturi și un heliport, iar banii vin în cea mai mare parte dintr-un împrumut "
    "aprobat săptămâna trecută.",
]
COOKIES = (
    "Noi și partenerii noștri folosim module cookie pentru a stoca informații pe dispozitivul dumneavoastră, pentru a "
    "măsura audiența și pentru a afișa reclame potrivite. Vă puteți retrage acordul oricând din pagina de setări. "
)


def each(shape, *columns):
    return "".join(shape.format(*row) for row in zip(*columns, strict=False))


def paragraphs(texts=STORY):
    return each("<p>{}</p>", texts)


def json_ld(**properties):
    return f'<script type="application/ld+json">{json.dumps({"@type": "NewsArticle", **properties})}</script>'


def meta(name, content):
    return f'<meta property="{name}" content="{content}">'


MENU = f"<nav><ul>{each('<li><a href=/{0}>{0}</a></li>', ['Acasă', 'Local', 'Sport', 'Economie'])}</ul></nav>"
FOOTER = "<footer><p>© 2024 Ziarul de Vale. Toate drepturile rezervate.</p></footer>"
LINKS = f"<ul>{each('<li><a href=/alta>{}</a></li>', HEADLINES)}</ul>"
CARDS = each("<div><h3><a href=/alta>{}</a></h3><p>{}</p></div>", HEADLINES, OTHER_PROSE)
COMMENTS = each("<div><b>cititor{}</b><p>{}</p><a href=#r>Răspunde</a></div>", range(5), OTHER_PROSE)


def page(body, head="", title=TITLE):
    return f"<!doctype html><html><head><title>{title} - Ziarul de Vale</title>{head}</head><body>{body}</body></html>"


def article(inner=None, head="", *, top="", before="", after="", title=TITLE):
    inner = paragraphs() if inner is None else inner
    story = f'<article><h1>{title}</h1>{top}<div class="entry-content">{inner}</div></article>'
    return page(f"{MENU}{before}{story}{after}{FOOTER}", head, title)


def extract(html, url=URL, headers=None, status=200, **options):
    body = html.encode() if isinstance(html, str) else html
    response = Response(url, body, headers or {}, datetime(2026, 3, 1, tzinfo=UTC), status)
    return extract_page(response, **options)


def interrupted(markup):
    return article(paragraphs(STORY[:2]) + markup + paragraphs(STORY[2:]))


H1 = f"<h1>{TITLE}</h1>"
BYLINE = "<div>de Ioana Marin, 4 martie 2024</div>"
PHOTO = '<img src="/pod.jpg">'
CAPTION = "Muncitorii așază ultimul strat de asfalt pe pod, cu o săptămână înainte de redeschidere."
SUBHEADING = "Ce urmează pentru șoferi"
ITEMS = ["Viteza este limitată la 50 de kilometri pe oră", "Bicicliștii au o pistă separată", "Parcarea este interzisă"]
ROWS = [("Anul", "Mașini pe zi"), ("2021", "8.400"), ("2024", "11.000")]
UPDATES = ["Primele mașini au trecut podul", "Coloană la intrarea dinspre oraș", "Poliția dirijează traficul"]

# Each layout's page, and the lines of its story.
LAYOUTS = {
    "plain": (article(), STORY),
    "no markup but paragraphs": (page(H1 + paragraphs()), STORY),
    "no headline": (page(f"{MENU}<div>{paragraphs()}</div>{FOOTER}"), STORY),
    "one paragraph": (article(paragraphs(STORY[:1]), after=f"<aside>{LINKS}</aside>"), STORY[:1]),
    "one sentence": (article(paragraphs(["Podul se redeschide luni."])), ["Podul se redeschide luni."]),
    "line breaks": (page(f"{MENU}<div>{H1}{BYLINE}<div>{'<br><br>'.join(STORY)}</div></div>{LINKS}"), STORY),
    "layout table": (
        page(f"<table><tr><td>{LINKS}</td><td><b>{TITLE}</b><br><font>{'<br>'.join(STORY)}</font></td></tr></table>"),
        STORY,
    ),
    "a div a paragraph": (page(f"{MENU}<div>{H1}<div>{each('<div><span>{}</span></div>', STORY)}</div></div>"), STORY),
    "page builder": (
        page(
            f"{MENU}<main>{H1}{each('<section><div><div class=css-9x><p>{}</p></div></div></section>', STORY)}</main>"
        ),
        STORY,
    ),
    "split by an advert": (
        page(
            f"{MENU}<main>{H1}<div class=a1>{paragraphs(STORY[:3])}</div><div class=ad>Publicitate</div>"
            f"<div><div class=a1>{paragraphs(STORY[3:])}</div></div></main>{FOOTER}"
        ),
        STORY,
    ),
    "text in headings": (article(each("<h4>{}</h4>", FILIPINO), title=FILIPINO_TITLE), FILIPINO),
    "tabloid": (
        page(
            f"{MENU}<div><div id=t>{FILIPINO_TITLE}</div><div>Ni Rosa Dizon - March 4, 2024 - 12:00am</div>"
            f"<div id=w>{paragraphs(FILIPINO)}</div></div><div>{LINKS}</div>",
            title=FILIPINO_TITLE,
        ),
        FILIPINO,
    ),
    "inside a form": (page(f"<form id=aspnetForm>{MENU}<div>{H1}{paragraphs()}</div>{FOOTER}</form>"), STORY),
    "wrapper named for its sidebar": (
        page(f"<div class='sidebar-right comments-open'><div>{H1}{paragraphs()}</div><div>{LINKS}</div></div>"),
        STORY,
    ),
    "lead paragraph": (article(paragraphs(STORY[1:]), top=f"<p class=lead>{STORY[0]}</p>{BYLINE}"), STORY),
    "subheading": (interrupted(f"<h2>{SUBHEADING}</h2>"), [*STORY[:2], SUBHEADING, *STORY[2:]]),
    "bold subheading": (interrupted(f"<p><b>{SUBHEADING}</b></p>"), [*STORY[:2], SUBHEADING, *STORY[2:]]),
    "list": (interrupted(f"<ul>{each('<li>{}</li>', ITEMS)}</ul>"), [*STORY[:2], *ITEMS, *STORY[2:]]),
    "closing list": (article(f"{paragraphs()}<ol>{each('<li>{}</li>', ITEMS)}</ol>"), [*STORY, *ITEMS]),
    "table": (
        interrupted(f"<table>{each('<tr><td>{0[0]}</td><td>{0[1]}</td></tr>', ROWS)}</table>"),
        [*STORY[:2], *map(" ".join, ROWS), *STORY[2:]],
    ),
    "quotation": (
        article(f"{paragraphs(STORY[:2])}<blockquote>{STORY[2]}</blockquote>{paragraphs(STORY[3:])}"),
        STORY,
    ),
    "links in sentences": (
        article(paragraphs().replace("consiliul județean", "<a href=/cj>consiliul</a> <i>județean</i>")),
        STORY,
    ),
    "live blog": (
        article(each("<div class=entry><time>1{}:05</time><h3>{}</h3><p>{}</p></div>", range(3), UPDATES, STORY)),
        [line for pair in zip(UPDATES, STORY, strict=False) for line in pair],
    ),
    "figure": (interrupted(f"<figure>{PHOTO}<figcaption>{CAPTION}</figcaption></figure>"), STORY),
    "WordPress caption": (
        interrupted(f"<div class=wp-caption>{PHOTO}<p class=wp-caption-text>{CAPTION}</p></div>"),
        STORY,
    ),
    "read also": (interrupted(f"<p><strong>Citește și:</strong> <a href=/alta>{HEADLINES[0]}</a></p>"), STORY),
    "read also, briefly": (interrupted("<p>BASAHIN: <a href=/iba>Bagyo, lumakas</a></p>"), STORY),
    "read also, over a list": (interrupted(f"<p><b>Citește și:</b></p>{LINKS}"), STORY),
    "bare headlines": (interrupted(LINKS), STORY),
    "related box": (interrupted(f"<div class=related-posts><h3>Pe aceeași temă</h3>{CARDS}</div>"), STORY),
    "share bar": (article(f"{paragraphs()}<div class=share>Distribuie: <a>Facebook</a> <a>X</a></div>"), STORY),
    "newsletter appeal": (
        article(paragraphs([*STORY, "Abonează-te la newsletter ca să primești în fiecare seară știrile din județ."])),
        STORY,
    ),
    "hidden text": (interrupted(f'<div style="display:none">{COOKIES}</div>'), STORY),
    "author box": (article(after=f"<div class=author-box>{PHOTO}<p>{OTHER_PROSE[0]}</p></div>"), STORY),
    "cookie notice": (
        article(paragraphs(STORY[:1]), before=f"<div id=cookie-notice>{paragraphs([COOKIES * 2] * 5)}</div>"),
        STORY[:1],
    ),
    "unnamed cookie notice": (
        article(paragraphs(STORY[:2]), after=f"<div>{paragraphs([COOKIES * 3] * 3)}</div>"),
        STORY[:2],
    ),
    "comments": (article(paragraphs(STORY[:2]), after=f"<section id=comments>{COMMENTS}</section>"), STORY[:2]),
    "unnamed comments": (article(paragraphs(STORY[:2]), after=f"<div><h3>5 păreri</h3>{COMMENTS}</div>"), STORY[:2]),
    "teasers": (article(paragraphs(STORY[:2]), before=f"<div>{CARDS}</div>", after=f"<div>{CARDS}</div>"), STORY[:2]),
    "endless scroll": (
        article(
            after=f"<article><h1>{HEADLINES[0]}</h1><div class=entry-content>{paragraphs(OTHER_PROSE)}</div></article>"
        ),
        STORY,
    ),
    "twice, for two screens": (article(f"<div>{paragraphs()}</div><div>{paragraphs()}</div>"), STORY),
    "only in JSON-LD": (
        page("<div id=app></div><script src=/app.js></script>", json_ld(articleBody="\n".join(STORY))),
        STORY,
    ),
}
