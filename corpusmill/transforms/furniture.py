"""Cutting what stands around a story and is known by its shape, in any language: its title, stamps, captions, tags.

Each rule first asks something cheap, such as a line's length or its last character, which most lines fail.
"""

import re

from corpusmill.transforms.characters import (
    CLOSERS,
    CLOSING,
    ELLIPSES,
    FULL_STOPS,
    STOPS,
    ends_in_colon,
    ends_in_full_stop,
    fold,
    has_open_quote,
    starts_small,
)
from corpusmill.transforms.credits import PICTURE_AGENCY, PLATFORM, is_credit, is_name, without_sign_off
from corpusmill.transforms.unrelated_lines import without_unrelated_lines
from corpusmill.transforms.words import count_words, is_unspaced, split_words

_PUNCTUATED = CLOSING + ":;,—–-"
_OPENING_QUOTES = tuple('„“”"«‘')
_WORD = re.compile(r"[^\W_]+")

_MONTH = r"[^\W\d_]{3,12}\.?"
DATE = rf"(?:\d\d?[./-]\d\d?[./-]20\d\d|20\d\d[./-]\d\d[./-]\d\d|\d\d? {_MONTH},? 20\d\d|{_MONTH} \d\d?, 20\d\d)"
TIME = r"\d\d?:\d\d(?::\d\d)?(?: ?[apAP]\.?[mM]\b\.?)?"
_MOMENT = re.compile(rf"{DATE}[ ,|/•·@T–—-]{{1,3}}(?:[a-zà]{{1,3}} )?{TIME}|{TIME}[ ,|/•·–—-]{{1,3}}{DATE}")
_DAY = re.compile(DATE)
_YEAR = re.compile(r"20\d\d(?:[./-]\d|[ ,|/•·@–—-]{1,3}(?:(?:[a-zà]{1,3} )?\d\d?:|[^\da-z ,]))")  # Of a stamp.
_RANGE = re.compile(rf"{TIME} ?[–—-] ?\d|20\d\d ?[–—-] ?\d\d?[ .]")
_STAMP_LABEL = re.compile(r"(?:\w{1,8} )?(?:publi|a[ck]tuali|updat|posted|modifi)\w{0,9}\b", re.IGNORECASE)
_BARS = "|/•·"

_PHOTO = r"(?:[Ff]oto|FOTO|[Pp]hoto|PHOTO|Фото|ФОТО|Ảnh|Larawan|Litrato|Image|Imagine|Picture|"
_PHOTO += r"Captur[aă]|Screenshot|Screengrab)"
_PHOTO_WORD = re.compile(_PHOTO)
_PHOTO_CREDIT = re.compile(
    rf"(?:^|[ .(\[|/])(?:(?i:surs[aă]|cr[eé]dit|captur[aă]|file) )?{_PHOTO}(?:s|grafie| [a-z][a-z ]{{2,22}})? ?: ?"
)
_PHOTO_LINE = re.compile(rf"(?:(?i:surs[aă]|cr[eé]dit|captur[aă]|file) )?{_PHOTO}(?: by| courtesy of| from| de)?[ -]")
_LABEL = rf"(?:(?i:surs[aă]|cr[eé]dit|file) )?{_PHOTO}s?(?: [a-z][a-z ]{{2,22}})? ?: ?"
_BRACKETED_CREDIT = re.compile(rf" ?[(\[]{_LABEL}[^()\[\]]{{2,80}}[)\]]")
_OPENS_WITH_LABEL = re.compile(rf"{_LABEL}|Fig(?:ur[ae]|\.) \d\d?[.:] [A-Z]")
_SHARE_BUTTONS = re.compile(rf"(?:(?:^| )(?:{PLATFORM}|Share|Tweet|E-?mail|Print|X)){{3,}}$")
_AGENCY_CREDIT = re.compile(r"(?<=[.”\"]) ([A-Z]{4,12}) ?/ ?\([^()]{5,200}\)$")
_SLIDE = re.compile(rf"\W{{0,3}}(?:{_PHOTO}|Poza)\w{{0,2}} \d\d? ?/ ?\d\d?\b")
_BYLINE = re.compile(r"(?:By|BY|Ni|NI|Nina|Por|Par|Von|De):?(?: [A-ZÀ-Þ.-]{2,20}){2,4} (?=[A-Z“\"][a-z])")
_AUTHOR = re.compile(r"(?:Auth?or|Autore|Auteur): (\S+ \S+) (?=[^\W\d_]+,? [a-zà-ž]|[„“\"])")
_COUNTS = re.compile(r"\d\d?/\w{3,9}\.?/20\d\d(?: [^\W\d_a-z][\w-]*,?){1,8} \d+|\d+ (?i:comm?ent\w{1,6})")
_PICTURE_AGENCY = re.compile(PICTURE_AGENCY)
_ONLY_SOURCE = re.compile(rf"(?:{PLATFORM}|{PICTURE_AGENCY})(?: ?[:/] ?(.{{3,60}}))?")

_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|[\w.-]{1,60}@[\w.-]{1,60}")
_ENDS_IN_SITE = re.compile(r" (?:www\.[\w.-]{3,60}|[\w-]{2,40}\.(?:com|net|org|info|[a-z]{2})(?:\.[a-z]{2})?)/?$")
_LINK_ENDS = tuple(f" {word}{stop}" for word in ("HERE", "AICI", "AQUÍ", "ICI", "HIER") for stop in ("", ".", "!"))
_ELLIPSIS_GAP = re.compile(r"(?:\.\.\.|…) (?![a-z])")
_DEBRIS = re.compile(rf"(?<=[{CLOSING}])(?:[ ,(*|–—-]{{1,12}}| 1 (?:of|/) \d\d?)$")  # Or a gallery's counter.
_LAST_STOP = re.compile(rf"[{STOPS}][{CLOSERS}]? ")


def without_furniture(lines: list[str], title: str | None) -> list[str]:
    last = len(lines) - 1
    kept: list[str] = []
    for index, line in enumerate(lines):
        if line[-1] in FULL_STOPS and 130 <= len(line) <= 600:
            kept.append(line)
            continue
        if len(line) > 600 and ":" in line and ("oto" in line or "OTO" in line):  # Several paragraphs in one.
            line = _BRACKETED_CREDIT.sub("", line)
        if line[-1] not in '.”“"' or (len(line) < 130 and (":" in line or line[-2:-1].isupper() or len(line) < 9)):
            if ":" in line or "/" in line or line[0] in "FPSs":
                line = _without_caption(line, is_inner=0 < index < last)
            if not line or _is_noise(line) or _is_link(line, kept[-1] if kept else "."):
                continue
            if len(line) < 70 and _is_source(lines, index):
                continue
            if kept and line == kept[-1] and line[-1].isalpha() and index < last and len(lines[index + 1]) > 100:
                continue  # A heading, and the same words under its picture. A table or a song has no paragraph next.
            if "20" in line and _is_stamp(line, at_edge=index < 3 or index == last):
                continue
            if index < 2 and index < last and len(line) > 150:
                line = _without_writer(line)
        kept.append(line)
    if title and kept:
        kept = _without_title(kept, title)
    kept = _without_tail(_without_head(_without_summary(kept)))
    story = without_unrelated_lines(kept)
    return _with_whole_sentences(kept if len(story) == len(kept) else _without_tail(_without_head(story)))


def _with_whole_sentences(lines: list[str]) -> list[str]:
    """A sentence is joined where a picture or a box has broken it into two lines."""
    if not any(line[0].islower() for line in lines):
        return lines
    pieces = [lines[-1:]]  # Of each line, and all from the end.
    for start in reversed(lines[:-1]):
        if pieces[-1][0][-1] in CLOSING and _runs_on(start, pieces[-1][-1]):
            pieces[-1].append(start)
        else:
            pieces.append([start])
    return [" ".join(reversed(parts)) for parts in reversed(pieces)]


def _runs_on(start: str, rest: str) -> bool:
    word = rest.partition(" ")[0].rstrip(".,").replace("-", "")
    goes_on = starts_small(word) and word.isalpha() and word.islower() and len(word) > 1
    return goes_on and len(start) > 60 and start[-1].isalnum() and start[0] not in "-–•"


def _without_summary(lines: list[str]) -> list[str]:
    """Some sites open with a few key points, which the story then says word for word."""
    if len(lines) < 5:
        return lines
    story = "\n".join(lines[2:])
    points = [
        line
        for index, line in enumerate(lines[:4])
        if 30 < len(line) < 400 and line[-1] in CLOSING and story.count(line) == 1 + (index > 1)
    ]
    if not points:
        return lines
    rest = [line for index, line in enumerate(lines) if index > 3 or line not in points or line in lines[:index]]
    return rest if len(points) * 2 < len(lines) and len(set(rest)) == len(rest) else lines


def _is_source(lines: list[str], index: int) -> bool:
    """The name of a platform or a picture agency where a picture was. Not so in a list, or as a heading."""
    if not (source := _ONLY_SOURCE.fullmatch(lines[index])) or (source[1] and not is_name(source[1], 4)):
        return False
    before, after = lines[index - 1] if index else ".", "".join(lines[index + 1 : index + 2])
    return before[-1] != ":" and (not after or len(after) > 60) and lines[index] not in after


def _without_writer(lead: str) -> str:
    """Some papers put the writer's name after the lead's last full stop."""
    story, stop, name = lead.rpartition(". ")
    is_over = (story[-4:].islower() and " " not in story[-4:]) or story[-1:] in ("%", *CLOSERS)
    return f"{story}." if stop and is_over and " " in name and name[-1].islower() and is_name(name, 3) else lead


def _is_noise(line: str) -> bool:
    """A rule across the page, stray punctuation, a count of views or comments, or a line of a style sheet."""
    if line[0].isdigit() and _COUNTS.fullmatch(line):
        return True
    if line[0].isalnum():
        return line[-1] == "}" and line.endswith(";}")
    return (
        len(set(line)) <= 3
        and (line[0] in ",;.|<" or len(line) > 5 or line == "-->")
        and not any(map(str.isalnum, line))
    )


def _is_link(line: str, previous: str) -> bool:
    """A bare address that nothing brings in, a headline in square brackets, or words that end in a link's "HERE"."""
    if line[0] in "hw":
        return " " not in line and previous[-1] in CLOSING and line.startswith(("http://", "https://", "www."))
    if line[0] == "[":
        is_headline = line[1:2].isupper() and line.count(" ") >= 5 and line[-2] not in CLOSING
        return is_headline and line.find("]") == len(line) - 1
    if len(line) >= 170 or not line.endswith(_LINK_ENDS) or line[0] in _OPENING_QUOTES or _LAST_STOP.search(line):
        return False
    return not line.isupper() or " " not in line.rpartition(" ")[0]  # Among capitals, the word does not stand out.


def _is_stamp(line: str, at_edge: bool) -> bool:
    """When the page was published. Times within a story, as in a live blog or a warning, are its own."""
    if len(line) > 150 or not (at_edge or _STAMP_LABEL.match(line)) or not _DAY.search(line):
        return False
    if line[-1] == ":" or line[0] in "-–•" or (line[-1] != "." and line[-1] in STOPS):
        return False
    words = [word for word in split_words(_DAY.sub(" ", line)) if len(word) > 3 or not word.isascii()]
    plain = sum(not word[0].isupper() for word in words)  # In a script without capitals, no word is known as a name.
    if at_edge and line[-1].isdigit() and _STAMP_LABEL.search(line) and _MOMENT.search(line):  # After a byline.
        return len(words) <= 10 and plain <= 3
    if _STAMP_LABEL.match(line) and (at_edge or not line.startswith("UPDATE")):
        return len(words) <= 8 and plain <= 3 and (":" in line or line[-1] != ".")
    if not at_edge or line[-1] in ".;" or plain > 1 or ": " in line or _RANGE.search(line):
        return False
    return len(words) <= 5 and bool(_MOMENT.search(line) or any(bar in _DAY.sub("", line) for bar in _BARS))


def _without_caption(line: str, *, is_inner: bool) -> str:
    """A line that ends in a photo's credit is its caption, unless it is as long as a paragraph."""
    if len(line) < 200 and (_SLIDE.match(line) or (line[-1] not in _PUNCTUATED and _OPENS_WITH_LABEL.match(line))):
        return ""
    tail = max(0, len(line) - 150)
    if line.find(":", tail) > 0 and _PHOTO_WORD.search(line, tail) and (label := _PHOTO_CREDIT.search(line, tail)):
        caption, credit = line[: label.end() - len(label[0].lstrip("."))].rstrip(" "), line[label.end() :]
        is_brief = len(credit) <= 90 and credit[:1].isupper() and credit[-1] not in CLOSING and ". " not in credit
        if (is_brief or is_credit(credit)) and not (label[0][0] == "(" and not line.endswith(")")):
            is_marked = label[0][0] in _BARS or caption[-1:] not in CLOSING
            longest = 300 if is_marked else 240 if is_inner else 100
            return caption.rstrip(" |/") if len(caption) > longest else ""
    if len(line) < 100 and line[-1] not in _PUNCTUATED:
        if (label := _PHOTO_LINE.match(line)) and not line[label.end() :].isupper():
            credit = line[label.end() :]
            return "" if is_name(credit.replace("/", " "), 8) or _ADDRESS.fullmatch(credit) else line
        if "/" in line and _PICTURE_AGENCY.search(line) and is_credit(line):
            return ""
    return line


def _without_title(lines: list[str], title: str) -> list[str]:
    size = len(title)
    if size > 120 and lines[0] == f"{title}." and ". " not in title and ":" not in title:
        return lines  # One long sentence is the lead, from which the site has made its title.
    for line in lines[:3]:
        if -25 < len(line) - size < 20 and _is_title(line, title):
            return [other for other in lines if other not in (line, title)] or lines
    if title in lines:
        return [other for other in lines if other != title]
    first = lines[0]
    if size > 30 and len(lines) > 1 and first.endswith(title) and is_name(first[:-size].replace("»", "").strip(), 6):
        return lines[1:]  # After the path of sections that leads to it.
    if first.startswith(title) and title.count(" ") >= 3 and first[size : size + 1] == " ":
        # Run together with the lead, which says it again. Else the title was only taken from the lead.
        rest = first[size + 1 :]
        again = {word for word in _WORD.findall(title.lower()) if len(word) > 3} & set(
            _WORD.findall(rest[:300].lower())
        )
        if len(again) >= 2 and title[-1] not in ".," and (rest[0].isupper() or rest.startswith(_OPENING_QUOTES)):
            return [rest, *lines[1:]]
    return lines


def _is_title(line: str, title: str) -> bool:
    """But for case, accents and punctuation, a label such as "VIDEO", or the site's name after the title."""
    if line == title:
        return True
    if line[-1] == "." and line[:3].lower() != title[:3].lower():
        return False
    own, other = (" ".join(_WORD.findall(fold(text))) for text in (line, title))
    if own == other:
        return bool(own)
    shorter, longer = sorted((own, other), key=len)
    is_part = len(shorter) >= 25 and (longer.startswith(shorter) or longer.endswith(shorter))
    return is_part and line[-1] != ":" and not ends_in_full_stop(line)


def _without_head(lines: list[str]) -> list[str]:
    """Without the names of the author and the section above the lead, or a stamp that runs into it."""
    start = 0
    while start < min(6, len(lines) - 1) and (_is_label(lines[start]) or lines[start] in "-–—|•"):
        start += 1
    # Where later lines have that shape too, these are the first of its headings.
    if start and len(lines[start]) > 60 and sum(map(_is_label, lines[start:-1])) < 2:
        lines = lines[start:]
    if lines and (byline := _BYLINE.match(lines[0])):
        return [lines[0][byline.end() :], *lines[1:]]
    if (
        lines
        and (author := _AUTHOR.match(lines[0]))
        and is_name(author[1], 2)
        and author[1].istitle()
        and len(lines[0]) > 120
    ):
        return [lines[0][author.end() :], *lines[1:]]
    if lines and _YEAR.search(lines[0], 0, 80) and (rest := _after_stamp(lines[0])):
        return [rest, *lines[1:]]
    return lines


def _is_label(line: str) -> bool:
    if len(line) >= 40 or line[-1] in _PUNCTUATED or (line.isupper() and " " in line):  # That is a heading.
        return False
    return is_name(line.removeprefix("By ").replace("•", "").replace("|", ""), 4) or bool(_DAY.fullmatch(line))


def _after_stamp(line: str) -> str:
    if not (stamp := _MOMENT.search(line, 0, 90) or _DAY.search(line, 0, 70)):
        return ""
    before, rest = line[: stamp.start()].rstrip(), line[stamp.end() :]
    names = before.rstrip(f" ,–—-{_BARS}")
    has_time, writer = stamp.re is _MOMENT, names.removeprefix("By ").removeprefix("De ").removeprefix("de ")
    is_marked = writer != names or names != before.rstrip(",") or (has_time and names != before)
    # "On Monday, March 4, 2024" is the start of a sentence.
    is_full_name = " " in names and (has_time or names[-1].isupper() or (names == before and " " not in names[:3]))
    is_signed = (is_marked or is_full_name) and is_name(writer, 4)
    words = _WORD.findall(before)
    plain = sum(word == word.lower() and not word.isdigit() for word in words)
    is_short = has_time and len(words) <= 5 and plain <= (before.endswith(",") or len(words) == 1)
    if not (is_signed or is_short or not before or _STAMP_LABEL.match(before)):
        return ""
    story = rest.lstrip(f" –—-{_BARS}")
    is_sentence = rest[:1] == " " and (story[:1].isupper() or story.startswith(_OPENING_QUOTES)) and len(story) > 80
    return story if is_sentence and (has_time or not before.endswith(",") or " " in names) else ""


def _without_tail(lines: list[str]) -> list[str]:
    """Without tags, teasers, names and links after the last sentence, in whatever order they come."""
    for index in range(max(0, len(lines) - 3), len(lines)):
        if lines[index][-1] == ")" and "/" in lines[index] and (credit := _AGENCY_CREDIT.search(lines[index])):
            rest = [line for line in lines[index + 1 :] if credit[1] not in line.upper()]
            lines = [*lines[:index], lines[index][: credit.start()], *rest]
            break
    for _ in range(6):
        if not lines:
            break
        last = lines[-1]
        may_trail = len(lines) > 1 and (last[-1] != "." or last.endswith(".."))
        if count := may_trail and (_count_tags(lines) or _count_teasers(lines) or _is_leftover(last, lines[-2])):
            lines = lines[:-count]
        elif (closing := _without_last_words(without_sign_off(last, lines[-2] if len(lines) > 1 else ""))) != last:
            lines = [*lines[:-1], closing] if closing else lines[:-1]
        else:
            break
    return lines


def _count_tags(lines: list[str]) -> int:
    count = 0
    for line in reversed(lines):
        if len(line) > 45 or line[-1] in _PUNCTUATED or line.count(" ") > 4 or not line[0].isalnum() or ":" in line:
            break
        count += 1
    if not 0 < count < len(lines) or lines[-count - 1][-1] not in CLOSING:
        return 0
    small = sum(map(starts_small, lines[-count:]))
    return count if small * 3 >= count and (count > 1 or lines[-1].count(" ") < 2) else 0


def _count_teasers(lines: list[str]) -> int:
    """Two or more headlines that trail off, on one line or on several."""
    count = headlines = 0
    for line in reversed(lines[1:]):
        if not (found := teasers_in(line)):
            break
        count, headlines = count + 1, headlines + found
    return count if headlines > 1 else 0


def teasers_in(line: str) -> int:
    if not line.endswith(ELLIPSES) or line[0].islower() or line[0] in "-–—":
        return 0
    headlines = _ELLIPSIS_GAP.split(line)
    if sum(len(text) < 20 for text in headlines) * 3 > len(headlines) or max(map(len, headlines)) > 220:
        return 0
    is_quotation = has_open_quote(line) and (len(headlines) == 1 or line[0] in _OPENING_QUOTES)
    return 0 if is_quotation else len(headlines)


def _is_leftover(line: str, previous: str) -> bool:
    """A last line that is a name, a link, a row of hashtags, or the words before an embed that is gone."""
    if line[-1] in STOPS or len(line) > 120 or previous[-1] == ":":
        return False
    if line[-1] == ":":
        return ends_in_colon(line) and not _LAST_STOP.search(line) and count_words(line) <= 16
    if _ADDRESS.fullmatch(line) or (line[0] == "#" and line.count("#") > line.count(" ")):
        return True
    if previous[-1] not in CLOSING or previous.startswith(("-", "–", "—", "•")):
        return False
    if _ENDS_IN_SITE.search(line):
        return "," not in line and line.count(" ") < 12
    return is_name(line, 4) and not (previous.startswith(_OPENING_QUOTES) and previous[-1] in CLOSERS)


def _without_last_words(line: str) -> str:
    """Without a name after the last full stop, or a few words there that bring in nothing."""
    if not line or line[-1] in CLOSING or is_unspaced(line[-20:]):
        return line
    if debris := _DEBRIS.search(line, max(0, len(line) - 20)) or _SHARE_BUTTONS.search(line, max(0, len(line) - 80)):
        return line[: debris.start()]
    stops = list(_LAST_STOP.finditer(line, max(0, len(line) - 110)))
    if not stops:
        return line
    story, rest = line[: stops[-1].end() - 1], line[stops[-1].end() :]
    head, _, word = story.rstrip(CLOSING).rpartition(" ")
    is_unit = head[-1:].isdigit() or head.endswith(".")
    longest = 5 if not word.islower() else 2 if is_unit else 4
    is_shortened = len(word) <= longest and story[-2:-1] not in ("%", *CLOSERS)
    if story[-1] == "." and is_shortened:  # As in "jud. Cluj".
        return line
    if ends_in_colon(rest):
        return line if rest[0].islower() else story
    # One word may be a sentence that has lost its stop.
    is_writer = (" " in rest or "." in rest or len(rest) == 1) and is_name(rest.removeprefix("("), 3)
    return story if story[-1] == "." and is_writer else line
