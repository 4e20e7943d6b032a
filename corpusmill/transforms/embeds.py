"""Cutting what is left of embedded posts: their links, signatures and lost pictographs."""

import re

from corpusmill.transforms.furniture import DATE, TIME
from corpusmill.transforms.masking import EMAIL

_EMBED = re.compile(
    rf" ?(?:(?:https?://)?pic\.(?:twitter|x)\.com/ ?[A-Za-z0-9]{{1,10}}|https?://t\.co/[A-Za-z0-9]{{1,10}}"
    rf"|[—–] ?[^—–\n]{{1,70}}\(@\w{{1,30}}\) {DATE}"
    rf"|A post shared by [^\n]{{1,70}}?\(@[\w.]{{1,30}}\)(?: on {DATE}(?: at {TIME} [A-Z]{{3}})?)?|♬ [^\n]{{1,70}}$)",
)
_SHORT_LINK = re.compile(r"/(?:(?<=t\.co/)|(?<=\.com/))")
_HIDDEN_ADDRESS = re.compile(r"\[email protected\](?: (?=[.,]))?")
# A newsroom's own post ends in "| via" and a reporter, whose name a scraper may have dropped with its link.
_REPORTER = r"(?:(?: @\w{1,30})+| [A-Z][a-z]+(?: de| dela)? [A-Z][a-z]+(?= [A-Z][a-z]+ [a-z]|$))?"
_VIA = re.compile(rf"(?:(?<=[.!?]) \| via\b| \| via(?= @|$)){_REPORTER}", re.MULTILINE)
_FLASH = re.compile(
    rf"(?:^|(?<=[.!?”\"]) )[A-Z]{{4,12}}(?: [A-Z]{{2,8}})?: [^|\n“”\"]{{20,240}} \| via\b{_REPORTER}", re.M
)
_HANDLES = re.compile(r"(?<=\.)(?: @\w{2,30})+(?= [A-Z][a-z]+,? [a-z]|$)", re.MULTILINE)
_LOST_EMOJI = re.compile(r"(?<=\S) \?{4,}(?= |$)|(?<=\w\.)\?{4,}(?= |$)", re.MULTILINE)


def without_embeds(text: str) -> str:
    """Without the stubs of embedded posts, whose words stay. An address that the site hid looks like a masked one."""
    if "[" in text and "[email p" in text:
        text = _HIDDEN_ADDRESS.sub(EMAIL, text.replace("\n[email protected]", ""))
    if "|" in text and "| via" in text:
        text = _VIA.sub("", _FLASH.sub("", text))
        text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
    if "@" in text and ". @" in text:
        text = _HANDLES.sub("", text)
    if "?" in text and "???" in text:
        text = _LOST_EMOJI.sub("", text)
    if not _may_have_embed(text):
        return text
    lines = (_EMBED.sub("", line).strip() if _may_have_embed(line) else line for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def _may_have_embed(text: str) -> bool:
    return ("@" in text and ("(@" in text or "♬" in text)) or ("/" in text and bool(_SHORT_LINK.search(text)))
