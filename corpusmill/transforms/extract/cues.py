"""What an element's tag and names hint at, and what a paragraph's words do. The scorer learns what each is worth."""

import re
from functools import lru_cache

# Each cue has its tags, and a pattern for the words of a class, id or role.
_MARKUP = {
    "story": ("", r"(?:article|entry|post|story|news|single|art|articol)(?:body|content|text|writeup)|bodytext|prose"),
    "text": ("", r"^(?:body|text|txt|paragraph|rich|richtext|rte|wysiwyg|entry|copy|continut)$"),
    "article": ("article", r"^(?:article|articol|story|post|hentry)$"),
    "main": ("main", r"^(?:main|content)$"),
    "lead": ("", r"^(?:lead|lede|dek|deck|intro|chapo|sapou|perex|sub)$|standfirst|summary|subtitle|subhead|excerpt"),
    "header": ("header", r"header|headline|title|titlu|masthead|kicker|^(?:hero|head|hed)$"),
    "live": ("", r"^live|timeline"),
    "quote": ("blockquote", r"quote"),
    "embed": ("", r"tweet|twitter|instagram|tiktok|embed"),
    "list": ("ul ol dl", r"^list"),
    "table": ("table", r"^table"),
    "box": (
        "details",
        r"^(?:box|fact|facts|note|info|callout|highlights?|widget)$|factbox|infobox|accordion|disclaim|disclos",
    ),
    # From here on they speak against the story.
    "media": (
        "figure",
        r"video|galler|galerie|player|slide|carousel|swiper|image|photo|figure|^(?:img|foto|media|audio)$",
    ),
    "caption": ("figcaption", r"caption|credit|cutline|legend|copyright|^(?:source|sursa)$"),
    "byline": ("address time", r"author|autor|byline|^(?:meta|date|time|timestamp|bio|published|updated|profile)$"),
    "related": (
        "",
        r"relat(?!iv)|relacion|recomm|recoman|similar|popular|trending|outbrain|taboola|recirc|citeste|basahin|readalso|readmore"
        r"|^(?:also|more|latest|next|prev|previous|most|suggested|teasers?|cards?|yarpp|crp|links)$",
    ),
    "comments": ("", r"comment(?!ary)|coment|komment|disqus|^(?:reply|replies|respond|discussion|forum)$"),
    "share": ("", r"shar(?:e|ing)|social|follow|whatsapp|^(?:print|tools|toolbar|actions|like|rating|btn|button)$"),
    "menu": ("nav menu", r"menu|breadcrumb|pagina|navig|^(?:nav|navbar|tags|topics|keywords|categories|toc|pager)$"),
    "footer": ("footer", r"footer|^(?:foot|legal|colophon)$"),
    "aside": ("aside", r"sidebar|complementary|^(?:aside|rail)$"),
    "advert": ("ins", r"advert|promo|sponsor|banner|publicit|affiliate|^(?:ad|ads|adv|dfp|gpt|commerce|product)$"),
    "appeal": ("form label", r"newsletter|subscri|signup|donat|abonare|regist|login|^(?:cta|member|support)"),
    "overlay": ("dialog", r"modal|popup|overlay|dialog|tooltip|lightbox|dropdown|^(?:alert|notification|toast)$"),
    "consent": ("", r"cookie|consent|gdpr|onetrust|didomi|^(?:cmp|privacy)$"),
    "hidden": ("", r"^(?:hidden|hide|invisible|offscreen|nocontent)$|sronly|screenreader|visuallyhidden"),
}
CUES = {name: 1 << place for place, name in enumerate(_MARKUP)}
FURNITURE = sum(cue for cue in CUES.values() if cue >= CUES["media"])
TAG_CUES = {tag: CUES[name] for name, (tags, _) in _MARKUP.items() for tag in tags.split()}

_PATTERNS = [(CUES[name], re.compile(pattern).search) for name, (_, pattern) in _MARKUP.items()]
_WORD = re.compile(r"[A-Z]?[a-z]{2,30}")
# Names that tell what an element has, lacks or is filed under, or how it looks in some state, and not what it is.
_INCIDENTAL = re.compile(r"[:[@]|(?:^|[-_])(?:has|with|without|no|not|overflow|label)[-_]|^(?:tag|category)-.*-")
_COMPOUND = re.compile(
    r"(?:article|entry|post|story|news|single|art|articol|body|sr|screen|visually)[-_]{1,2}"
    r"(?:body|content|text|writeup|only|reader)",
    re.IGNORECASE,
)


@lru_cache(maxsize=8192)
def name_cues(names: str) -> int:
    """The cues in an element's class, id and role, as bits."""
    cues = 0
    for name in names.split():
        cues |= _one_name_cues(name)
    return cues


@lru_cache(maxsize=8192)
def _one_name_cues(name: str) -> int:
    if _INCIDENTAL.search(name):
        return 0
    cues = 0
    for word in _WORD.findall(name):
        cues |= _word_cues(word.lower())
    if compound := _COMPOUND.search(name):
        cues |= _word_cues(re.sub("[-_]", "", compound[0]).lower())
    return cues


@lru_cache(maxsize=8192)
def _word_cues(word: str) -> int:
    return sum(cue for cue, search in _PATTERNS if search(word))


# Words that are common in a page's furniture and rare in its story, in the languages that most news is in.
_VOCABULARY = {
    "appeal": """subscribe subscription subscriber subscribers newsletter newsletters inbox signup sign follow click
        download app donate donation membership login unlimited podcast telegram whatsapp tap comments share
        abonează aboneaza abonare abonament urmărește urmăreşte urmareste urmăriți urmăriţi descarcă donează susține
        aplicația click comentarii sundan i-follow mag-subscribe i-click abonnieren folgen abonnez suivez suscríbete
        síguenos iscriviti assine siga""",
    "pointer": """read related also more watch see recommended next previous citește citeşte citeste citiți citiţi
        vezi recomandări basahin panoorin kaugnay lesen auch mehr lire aussi lee leer también leia leggi anche lees
        læs les läs""",
    "credit": """photo photos photograph image images getty credit courtesy illustration screenshot shutterstock afp
        reuters ap epa file pictured foto sursa sursă captură profimedia inquam hepta larawan kuha bild quelle dpa
        imagen crédit source""",
    "legal": """copyright © rights reserved cookies cookie privacy policy terms affiliate commission advertisement
        sponsored javascript browser republished redistributed consent publicitate drepturile confidențialitate
        cookie-uri reproducerea preluarea anzeige publicidad publicité""",
    "staff": """reporting editing contributed reporter correspondent editor writer journalist author email contact
        reach twitter originally published updated posted by autor redactor publicat actualizat""",
    "reader": "you your our us we ne noastre nostru te amin aming sie unsere vous notre nuestra",
}
VOCABULARIES = [frozenset(words.split()) for words in _VOCABULARY.values()]

# Sentences that speak to the reader about the site. In lower case.
BOILERPLATE = re.compile(
    r"\b(?:(?:sign up|subscribe) (?:for|to) (?:our|the|my)\b.{0,60}(?:newsletter|channel|podcast)|(?:to|in) your inbox"
    r"|follow (?:us|him|her|me|them) (?:on|at|@)|click here to (?:get|subscribe|sign|join|download|follow)"
    r"|download (?:our|the) .{0,30}app\b|(?:may|might|can) (?:earn|receive) (?:an? )?(?:affiliate |small )?(?:commission|compensation)"
    r"|can be reached (?:at|by|via)|reach (?:him|her|them) (?:at|by|via)|get in touch with our"
    r"|(?:aboneaz[aă]-te|abona[tțţ]i-v[aă]) (?:[sșş]i )?(?:la|pe|gratuit)|urm[aă]r(?:e[sșş]te|i[tțţ]i)-ne"
    r"|(?:pute[tțţ]i|po[tțţ]i) urm[aă]ri .{0,50}(?:google news|facebook|whatsapp)|set[aă]rile tale privind cookie"
    r"|toate drepturile rezervate|(?:sundan|i-follow) (?:kami|niyo kami)|mag-subscribe sa (?:aming|amin))"
)
