"""Repairing UTF-8 that was read in a one-byte encoding.

ftfy knows the Western encodings. Scrapers that guess a page's encoding also land on Central European, Baltic,
Cyrillic and Arabic ones, so those are recognised here by what they make of a few very common characters.
"""

import re
from collections import Counter, defaultdict
from functools import cache

_ENCODINGS = (
    *("cp1252", "latin-1", "mac-roman", "cp1250", "iso8859-2", "mac-latin2", "cp1254", "cp1257", "cp1258"),
    *("iso8859-4", "iso8859-10", "iso8859-13", "iso8859-15", "iso8859-16", "cp437", "cp850", "cp852", "cp775"),
    *("cp1251", "ptcp154", "mac-cyrillic", "mac-greek", "mac-iceland", "cp1256", "iso8859-5", "hp-roman8"),
)
_COMMON = "ăâîșțşţÎȘñéáạếộđư„“”‘’–—…の"
_RUN = re.compile("[^\x00-\x7f]{2,}")
# Rarer characters; or a byte lost on the way, or text that was misread twice, which take ftfy to mend.
_WESTERN_TRACE = re.compile("Ã[ \x80-\xbfƒ‚]|(?<![A-ZĂÎȘȚŞŢ])Â[\x80-\xbf]|â€|ðŸ|ï»¿|[ÐÑ][\x80-\xbf][ÐÑ]|¬[≠†]")
_WESTERN_LEADS = "ÃÂ€ðïÐ¬"


def repair_mojibake(text: str) -> str:
    votes: Counter[str] = Counter()
    misreadings = _misreadings()
    for run in set(_RUN.findall(text)):
        votes.update(misreadings.get(run[:2]) or misreadings.get(run[:3]) or ())
    if votes or _has_western_trace(text):
        encoding = max(_ENCODINGS, key=votes.__getitem__)
        text = _RUN.sub(lambda run: _reread(run[0], encoding), text)
        if _has_western_trace(text):
            import ftfy  # Slow to import, and seldom needed.

            text = ftfy.fix_encoding(text)
    return text


def _has_western_trace(text: str) -> bool:
    return any(lead in text for lead in _WESTERN_LEADS) and bool(_WESTERN_TRACE.search(text))


def _reread(run: str, encoding: str) -> str:
    """Real text is almost never valid UTF-8 as well, so a run that is not stays as it is."""
    try:
        return bytes(map(_alphabet(encoding).index, run)).decode()
    except ValueError:
        return run


@cache
def _alphabet(encoding: str) -> str:
    """The character of each byte. As in browsers, a byte that the encoding lacks stands for itself."""
    characters = bytes(range(256)).decode(encoding, "replace")
    return "".join(chr(byte) if character == "\ufffd" else character for byte, character in enumerate(characters))


@cache
def _misreadings() -> dict[str, list[str]]:
    encodings = defaultdict(list)
    for encoding in _ENCODINGS:
        for character in _COMMON:
            encodings["".join(_alphabet(encoding)[byte] for byte in character.encode())].append(encoding)
    return dict(encodings)
