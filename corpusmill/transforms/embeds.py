"""Cutting what is left of embedded posts: their links and signatures, and their words where those are no prose."""

import re
import string
from itertools import chain, islice

from corpusmill.config.languages import Language, load_shared_phrases
from corpusmill.transforms.characters import CLOSING, DOUBLE_QUOTES, EMAIL, has_open_quote, utf8
from corpusmill.transforms.furniture import DATE, TIME
from corpusmill.transforms.small_words import ENGLISH, lower_words

_LONGEST_POST = 330
_LONGEST_HEADLINE = 130
_MOST_LABELS = 300  # In a line. Each cut copies the line.
_EMBED = re.compile(
    r"(?=[ hp—–A♬][ hpit—–A♬]|[—–])"  # Most places fail this at once.
    rf" ?(?:(?:https?://)?pic\.(?:twitter|x)\.com/ ?[A-Za-z0-9]{{1,10}}(?: {DATE}$)?|https?://t\.co/[A-Za-z0-9]{{1,10}}"
    rf"|[—–] ?[^—–\n]{{1,70}}\(@\w{{1,30}}\) {DATE}"
    rf"|A post shared by [^\n]{{1,70}}?\(@[\w.]{{1,30}}\)(?: on {DATE}(?: at {TIME} [A-Z]{{3}})?)?|♬ [^\n]{{1,70}}$)",
)
_LINE = re.compile(".+")
_SHORT_LINK = re.compile(r"/(?:(?<=t\.co/)|(?<=\.com/))")
_HIDDEN_ADDRESS = re.compile(r"\[email protected\](?: (?=[.,]))?")
# A newsroom's own post ends in "| via" and a reporter, whose name a scraper may have dropped with its link.
_REPORTER = r"(?:(?: @\w{1,30})+| [A-Z][a-z]+(?: de| dela)? [A-Z][a-z]+(?= [A-Z][a-z]+ [a-z]|$))?"
_VIA = re.compile(rf"(?:(?<=[.!?]) \| via\b| \| via(?= @|$| [A-Z][a-z-]+ [a-z])){_REPORTER}", re.MULTILINE)
_SIGNED_LINE = re.compile(rf"\n[^\n|“”\"]{{20,280}} \| via{_REPORTER}[ ,]*(?=\n)")
_FLASH = re.compile(
    rf"(?:^|(?<=[.!?”\"]) )[A-Z]{{4,12}}(?: [A-Z]{{2,8}})?: [^|\n“”\"]{{20,240}} \| via\b{_REPORTER}", re.M
)
_HANDLES = re.compile(r"(?<=\.)(?:(?: @\w{2,30})+|(?: [#@]\w{2,40}){2,})(?= [A-Z][a-z]+,? [a-zA-Z]|$)", re.MULTILINE)
_LOST_EMOJI = re.compile(r"(?<=\S) \?{4,}(?= |$)|(?<=\w\.)\?{4,}(?= |$)", re.MULTILINE)
_LOST_AFTER_STOP = re.compile(r"\?(?<=[a-z]{5}\.\?)\?{0,2} ?|\?(?<=[.!] \?)\?{1,2}(?: |$)", re.MULTILINE)
_TAG_OR_PICTOGRAPH = re.compile(r"(?<![\w/])[#@][^\W\d]\w\w|[\U0001f1e6-\U0001faff]")
_QUOTATION_MARK = re.compile(f"[{DOUBLE_QUOTES}]")

_FLASH_LABELS = ("JUST IN", "BREAKING", "BREAKING NEWS", "FLASH", "FLASH REPORT", "LOOK", "MORE", "NOW", "ICYMI")
_AFTER_CAPITALS = re.compile(r":(?<=[A-Z]{2}:) ")
_SIGNED = r"(?: [|I])?(?: @\w{2,30})+"
_ABBREVIATED = r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\b[A-Z][a-z]{2})(?<!\b(?:Brgy|[UA]sec|Atty|Supt|Insp|Capt|Prof|Pres))"
_END_OF_FLASH = (
    rf"(?:{_SIGNED}| [|I])(?= [A-Z][a-z]+ [a-z]|$)|{_ABBREVIATED}[.!?](?:{_SIGNED})?(?= [A-Z“\"]|$)|$"
    # Its line break is lost, and the story goes on.
    r"|(?<=[ a-z][a-z][a-z'’]|[A-Z]{3})(?=[A-Z][a-z]+ [a-z]|[“\"][A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2,} [a-z])"
    r"|(?<=[a-z])(?= [“\"][A-Z][a-z]+ [a-z])"
)
_SENTENCE_START = re.compile(rf"^|(?:{_ABBREVIATED}\.|[!?…])[”\"’)]? (?![a-z])", re.MULTILINE)
_NAME_IN_POST = re.compile(r"[#@]\w+$")


class Embeds:
    def __init__(self, language: Language) -> None:
        small_words = f"{language.markers} {language.shared_words}".split()
        # A learnt list has only the words that tell the language from its neighbours, so its own lines may lack them.
        is_listed = not language.vocabulary and language.code != "en"
        self._own = frozenset(map(utf8, small_words if is_listed else ())) - ENGLISH
        links = (phrase for phrase in language.read_also + load_shared_phrases().read_also if " " not in phrase)
        self._labels = (*_FLASH_LABELS, *(word.upper() for phrase in links for word in phrase.split("|")))
        openers = "|".join(re.escape(word.capitalize()) for word in small_words) or "(?!)"
        self._end_of_flash = re.compile(rf"{_END_OF_FLASH}|(?<=[\w'’])(?= (?:{openers}) [a-z])", re.MULTILINE)

    def without_stubs(self, text: str) -> str:
        """An address that the site hid looks like a masked one."""
        if "[" in text and "[email p" in text:
            text = _HIDDEN_ADDRESS.sub(EMAIL, text.replace("\n[email protected]", ""))
        if "|" in text and "| via" in text:
            text = _tidy(_VIA.sub("", _FLASH.sub("", _SIGNED_LINE.sub("", text))))
        if "?" in text and ("??" in text or ".?" in text):
            text = _tidy(_LOST_AFTER_STOP.sub(_one_space, _LOST_EMOJI.sub("", text)))
        if not _may_have_embed(text):
            return text
        lines = _tidy(self._without_words_of_posts(text)).split("\n")
        for index, line in enumerate(lines):
            words = _EMBED.sub("", line).replace("  ", " ").strip() if "♬" in line or _may_have_embed(line) else line
            if words != line:
                lines[index] = "" if len(lines) > 1 and self._is_post(words, is_known=True) else words
        return "\n".join(filter(None, lines))

    def _without_words_of_posts(self, text: str) -> str:
        """The sentences in another language before a post's link. They may run into a paragraph or fill several."""
        pieces: list[str] = []
        done = 0
        lines = (line for line in _LINE.finditer(text) if self._own and _may_have_embed(line[0]))
        for stub in chain.from_iterable(_EMBED.finditer(text, *line.span()) for line in lines):
            pieces += (text[done : self._start_of_post(text, done, stub.start())], stub[0])
            done = stub.end()
        return "".join([*pieces, text[done:]])

    def _start_of_post(self, text: str, earliest: int, end: int) -> int:
        """A sentence of the story may lack its small words too, so the first one must show that it is a post's."""
        start = after = end
        for found in reversed(list(_SENTENCE_START.finditer(text, max(earliest, end - _LONGEST_POST), end))):
            sentence, after = text[found.end() : after], found.end()
            if not self._own.isdisjoint(lower_words(utf8(sentence))) or _is_speech(sentence):
                break
            is_english = not ENGLISH.isdisjoint(utf8(sentence).split())
            if is_english or sentence == sentence.upper() or _TAG_OR_PICTOGRAPH.search(sentence):
                start = after
        return start if self._is_post(_QUOTATION_MARK.sub("", text[start:end]), is_known=True) else end

    def without_posts(self, lines: list[str], body: str) -> list[str]:
        """Without flashes, and without the lines that have a post's shape and are not in the story's language.

        `body` holds the lines, and is faster to search.
        """
        kept: list[str] = []
        has_marks, has_labels = "#" in body or "@" in body, ":" in body and _AFTER_CAPITALS.search(body)
        for line in lines:
            if line[-1] == "." and not (has_marks or has_labels):
                kept.append(line)
                continue
            is_marked = has_marks and ("#" in line or "@" in line)
            if has_labels:
                line = self._without_flashes(line, is_first=not kept)
            if is_marked:
                line = _HANDLES.sub("", line)
            if not line:
                continue
            if len(lines) > 2 and (is_marked or (line[-1] not in '.”"“:;,' and len(line) > 30)):
                follows_sentence = bool(kept) and kept[-1][-1] in CLOSING  # It is no item of a list.
                if (is_marked or follows_sentence) and self._is_post(line, is_known=False):
                    continue
            kept.append(line)
        return kept if len(kept) * 2 >= len(lines) else lines

    def _is_post(self, line: str, *, is_known: bool) -> bool:
        if not self._own or len(line) > _LONGEST_POST or not self._own.isdisjoint(words := lower_words(utf8(line))):
            return False
        if _QUOTATION_MARK.search(line) or line.startswith(("-", "–", "•", *string.digits)):
            return False
        if _TAG_OR_PICTOGRAPH.search(line):
            return line.isascii() or len(words) > 4 or line[0] in "#@" or not line[0].isalpha()
        is_english = sum(map(ENGLISH.__contains__, words)) >= max(1, len(words) // 10)
        is_title = sum(map(str.islower, line.split())) * 2 <= len(words)
        return is_english and (is_known or (len(words) >= 7 and not is_title and line[-1] not in ":;,"))

    def _without_flashes(self, line: str, *, is_first: bool) -> str:
        """A label in capitals after a sentence, and its headline. At the start of a story it may be the lead."""
        for colon in reversed(list(islice(_AFTER_CAPITALS.finditer(line), _MOST_LABELS))):
            head = line[max(0, colon.start() - 30) : colon.start()]
            label = max(filter(head.endswith, self._labels), key=len, default="")
            start, before = colon.start() - len(label), head.removesuffix(label).rstrip(" ")
            if label and (before[-1] in CLOSING if before else not is_first):
                ends = self._end_of_flash.finditer(line, colon.end(), colon.end() + _LONGEST_POST + 50)
                end = next((one for one in ends if one[0] or not _is_inside_name(line, one.end())), None)
                # Where a link's headline has run into a sentence unseen, the story's words would go with it.
                longest = _LONGEST_POST if label in _FLASH_LABELS or (end and end[0][-1:] != ".") else _LONGEST_HEADLINE
                if end and 20 < end.end() - colon.end() <= longest:
                    line = f"{line[:start].rstrip()} {line[end.end() :].lstrip()}".strip()
        return line


def _is_inside_name(line: str, place: int) -> bool:
    return line[place : place + 1].isalpha() and bool(_NAME_IN_POST.search(line, max(0, place - 30), place))


def _is_speech(sentence: str) -> bool:
    """The story may quote in another language."""
    words = sentence.rstrip(" \n.")
    return words.endswith(tuple(DOUBLE_QUOTES)) or has_open_quote(words)


def _one_space(mark: re.Match[str]) -> str:
    return "" if mark.string[mark.start() - 1] == " " else " "


def _tidy(text: str) -> str:
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _may_have_embed(text: str) -> bool:
    return ("@" in text and ("(@" in text or "♬" in text)) or ("/" in text and bool(_SHORT_LINK.search(text)))
