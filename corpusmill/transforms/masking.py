"""Masking e-mail addresses, phone numbers and Romanian personal codes (CNPs). No match crosses a line."""

import re

EMAIL, PHONE, CNP = "[EMAIL]", "[PHONE]", "[CNP]"
PLACEHOLDERS = {"email": EMAIL, "phone": PHONE, "cnp": CNP}

_GAP = "[ \xa0.\\-‐‑–]"
_SPELLED_AT = r"[\[(] ?(?:at|AT|arond) ?[\])]"
_SEVEN_DIGITS = r"[0-9](?:[ \xa0./()‐‑–-]{0,4}[0-9]){6}"
# Every text that `mask` would change matches this. RE2 reads it too, so that a column can be sifted at once.
HINT = f"@|{_SPELLED_AT}|{_SEVEN_DIGITS}"
_HAS_SPELLED_AT, _HAS_DIGITS = re.compile(_SPELLED_AT).search, re.compile(_SEVEN_DIGITS).search

_AT = f"(?:@| @ | ?{_SPELLED_AT} ?)"
_DOT = r"(?:\.| ?[\[(] ?(?:dot|DOT|punct) ?[\])] ?)"
_EMAIL = re.compile(
    rf"(?<!\w)\w(?:[\w%+-]|[.'](?=\w)){{0,63}}+{_AT}(?:[\w-]{{1,63}}+{_DOT}){{1,8}}"
    # A capitalised ending is the next sentence, and `logo@2x.png` is a file.
    r"(?!(?i:png|jpe?g|gif|webp|svg|avif)\b)(?:[a-z]{2,24}|[A-Z]{2,24}|Com|Net|Org|Ro|Ph)(?![^\W_])"
)


def _digits(count: str) -> str:
    return rf"(?:(?:{_GAP}| [-–] |[/)] ?)?\d){{{count}}}"


def _after_code(code: str, first: str, rest: str) -> str:
    return rf"{code}\)?{_GAP}?(?:\(0\) ?)?\(?0?{first}{_digits(rest)}"


_AREA_END = rf"(?:\) ?|{_GAP}| ?/ ?| [-–] )?"
_PHONE_FORMS = (
    # With a known country code the length is known too, so a number that follows is left alone.
    rf"(?:\+ ?|00 ?)(?:{_after_code(f'4{_GAP}?0', '[2378]', '8')}|{_after_code('63', '9', '9')})",
    rf"(?:\+ ?|00 ?)(?:{_after_code('63', '[2-8]', '7,8')}|{_after_code('373', '[2-8]', '7')})",
    rf"\+4{_GAP}?\(?0[2378]{_digits('8')}",
    rf"\+[1-9]\d{{0,2}}\)?{_GAP}?(?:\(0\) ?)?\(?\d{_digits('7,10')}",
    rf"63{_GAP}?9\d\d{_GAP}?\d{{3}}{_GAP}?\d{{4}}",
    # National forms. Their first group has three digits or more, which no date or list of drawn numbers has.
    rf"0[89]\d\d{_AREA_END}\d\d{_digits('5')}",  # Philippine mobile
    rf"0[2378]\d\d{_AREA_END}\d\d{_digits('4')}",  # Romanian mobile and county
    rf"0[2-8]\d{_AREA_END}\d\d{_digits('5')}",  # Bucharest, and Philippine province
    rf"(?:02|(?<=\()632){_AREA_END}(?!(?:19|20)\d\d\b)\d{{3,4}}{_GAP}?\d\d{_GAP}?\d\d",  # Manila, not February
)
# These also spell years, ranges and sums, so they count only after a word such as "hotline".
_LOCAL_FORM = rf"[2-9]\d{{2,3}}[-‐‑–]\d\d-?\d\d|0[2-9]\d{_digits('6,8')}"
_BARE_FORM = rf"\d{{3,4}}{_digits('4,8')}"
_END = r"(?![^\W_]|[.,]\d{3}(?![\d .-]{7})|,\d\d?\b| ?%)"
_NUMBER = re.compile(
    rf"(?=[hw+(\d])(?:(?P<address>(?:https?://|www\.)\S+)|(?<![\d#$€₱])(?<!\b\d[.,])(?<!\d\d[.,](?=\d{{3}}[.,]))(?:"
    rf"(?P<cnp>[1-9]\d{{12}})(?!\d|[.,]\d)|"
    rf"(?P<open>\()?(?:(?P<phone>{'|'.join(_PHONE_FORMS)})|(?P<local>{_LOCAL_FORM})|(?P<bare>{_BARE_FORM})){_END}))"
)
_CUE_WORDS = (
    r"tel|telefon(?:ul)?|telepono(?:ng)?|(?:tele|cell?)?phone|hotlines?|landline|trunkline|fax|cp|viber|whatsapp"
)
_CUE_NEAR = re.compile(rf"\b(?:{_CUE_WORDS}|tumawag|tawagan|numerong|suna[țţt]i|apela[țţt]i)\b", re.IGNORECASE)
_CUE_JUST_BEFORE = re.compile(rf"\b(?:tel\.?|(?:{_CUE_WORDS})\.? ?(?::|nos?\.|nr\.|number|#)):? ?\Z", re.IGNORECASE)
_CUE_CNP = re.compile(r"(?:\bC\.?N\.?P|\bcod(?:ul)? numeric personal)\D{0,20}\Z", re.IGNORECASE)
_CUE_REACH = 70
_CODE_BEFORE = re.compile(r"(?:\b(?:ISBN|EAN|CUI|CIF|IBAN)[ :]{0,2}|\b(?:PHP|Php|P|RO|USD|EUR|RON))\Z")
_UNIT_AFTER = re.compile(
    r" ?(?:de )?(?:lei|euro|dolari|ron|eur|usd|piso|pesos?|katao|persoane|tone|km|[$€])(?!\w)", re.IGNORECASE
)
_NOT_A_PHONE = re.compile(
    r"\+ ?\d{1,3}(?:\.\d{3})+|\+ ?\d{1,3}(?: \d{3})* 000"  # A signed sum
    r"|(?:19|20)\d\d\D(?:19|20)\d\d|\d+00\D\d+00"  # A range
)
_CNP_WEIGHTS = "279146358279"


def mask(text: str) -> str:
    lines = map(mask_emails, text.split("\n"))
    return "\n".join(_NUMBER.sub(_mask_number, line) if _HAS_DIGITS(line) else line for line in lines)


def mask_emails(text: str) -> str:
    return _EMAIL.sub(EMAIL, text) if "@" in text or _HAS_SPELLED_AT(text) else text


def _mask_number(match: re.Match[str]) -> str:
    if match["address"]:
        return match[0]
    before = match.string[max(0, match.start() - _CUE_REACH) : match.start()]
    if _CODE_BEFORE.search(before[-8:]) and not _CUE_CNP.search(before) and not _CUE_JUST_BEFORE.search(before):
        return match[0]
    if _UNIT_AFTER.match(match.string, match.end()):
        return match[0]
    if match["cnp"]:
        return CNP if _is_cnp(match["cnp"]) or _CUE_CNP.search(before) else match[0]
    number = match["phone"] or match["local"] or match["bare"]
    is_phone = match["phone"] or _CUE_JUST_BEFORE.search(before) or (match["local"] and _CUE_NEAR.search(before))
    if not is_phone or _NOT_A_PHONE.fullmatch(number):
        return match[0]
    encloses_more = match["open"] and number.count(")") <= number.count("(")
    return f"({PHONE}" if encloses_more else PHONE


def _is_cnp(code: str) -> bool:
    """A sex, a date of birth, a county, a serial number and a check digit."""
    month, day, county = int(code[3:5]), int(code[5:7]), int(code[7:9])
    check = sum(int(digit) * int(weight) for digit, weight in zip(code, _CNP_WEIGHTS, strict=False)) % 11
    is_placed = 1 <= month <= 12 and 1 <= day <= 31 and (1 <= county <= 52 or county == 70)
    return is_placed and int(code[12]) == (1 if check == 10 else check)
