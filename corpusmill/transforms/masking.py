"""Masking e-mail addresses, phone numbers, personal codes and bank accounts. No match crosses a line."""

import re

from corpusmill.transforms.characters import EMAIL

PHONE, CNP, IBAN, ACCOUNT, ID = "[PHONE]", "[CNP]", "[IBAN]", "[ACCOUNT]", "[ID]"
PLACEHOLDERS = {"email": EMAIL, "phone": PHONE, "cnp": CNP, "iban": IBAN, "account": ACCOUNT, "id": ID}

_SPACES, _DASHES = " \xa0\u2009\u202f", "‐‑‒–—−\\-"
_GAP = f"[{_SPACES}.{_DASHES}]"
_SPELLED_AT = r"[\[(] ?(?:at|AT|arond) ?[\])]"
_SEVEN_DIGITS = f"[0-9](?:[{_SPACES}./(){_DASHES}]{{0,4}}[0-9]){{6}}"
_IBAN_START = f"(?:[A-Z]{{2}}|ro){_GAP}?[0-9]{{2}}(?:{_GAP}?[A-Za-z0-9]{{4}}){{2}}"
_ID_CARD = r"[Ss]eri[ae]:? [A-Z]{2},? (?:[șşs]i )?(?:nr\.?|num[ăa]r(?:ul)?)?:? ?"
# Arabic, Persian, the scripts of India, Thai, Lao, Tibetan, Burmese, Khmer and full width.
_ZEROS = (0x660, 0x6F0, *range(0x966, 0xDE6, 0x80), 0xE50, 0xED0, 0xF20, 0x1040, 0x17E0, 0xFF10)
_OTHER_DIGIT = f"[{''.join(f'{chr(zero)}-{chr(zero + 9)}' for zero in _ZEROS)}]"
_TO_ASCII = {zero + n: ord("0") + n for zero in _ZEROS for n in range(10)}
_TO_ASCII |= str.maketrans("－ー（）＋．：\u3000", "--()+.: ")
# Every text that `mask` would change matches this. RE2 reads it too, so that a column can be sifted at once.
HINT = f"[@＠]|{_SPELLED_AT}|{_SEVEN_DIGITS}|{_OTHER_DIGIT}|{_IBAN_START}|{_ID_CARD}[0-9]"
_HAS_OTHER_DIGIT = re.compile(_OTHER_DIGIT).search
_HAS_SPELLED_AT, _HAS_DIGITS = re.compile(_SPELLED_AT).search, re.compile(_SEVEN_DIGITS).search

_CHAT = r"wa\.me/(?:c/)?|t\.me/\+|signal\.me/#p/|viber\.click/|[?&](?:phone|number|tel)=|\b(?:tel|sms|callto):"
ADDRESS_HINT = f"(?i)[@＠]|{_CHAT}"
_HAS_NINE_DIGITS = re.compile("[0-9][0-9]{8}").search
_CHAT_LINK = re.compile(rf"({_CHAT})(?:\+|%2B)?\d{{9,15}}(?![^\W_]|{_GAP}\d)", re.IGNORECASE)

_AT = f"(?:[@＠]| @ | ?{_SPELLED_AT} ?)"
_DOT = r"(?:\.| ?[\[(] ?(?:dot|DOT|punct) ?[\])] ?)"
# Thai, Lao, Tibetan, Burmese, Ethiopic, Khmer, Chinese, Japanese and Korean put no space beside an address.
_UNSPACED = r"\u0e00-\u109f\u1200-\u139f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef"


def _email(excluded: str) -> re.Pattern[str]:
    letter, end = rf"[^\W{excluded}]", rf"(?![^\W_{_UNSPACED}])"
    return re.compile(
        rf"(?<!{letter}){letter}(?:{letter}|[%+-]|[.'](?={letter})){{0,63}}+{_AT}(?:[\w-]{{1,63}}+{_DOT}){{1,8}}"
        # A capitalised ending is the next sentence, and `logo@2x.png` is a file.
        rf"(?!(?i:png|jpe?g|gif|webp|svg|avif){end})(?:[a-z]{{2,24}}|[A-Z]{{2,24}}|Com|Net|Org|Ro|Ph){end}"
    )


_EMAILS = _email(_UNSPACED), _email("")  # The second is for an address that is itself in such a script.


def _digits(count: str) -> str:
    return rf"(?:(?:{_GAP}| [-–] ?|[-–/)] |[/)])?\d){{{count}}}"


def _after_code(code: str, first: str, rest: str) -> str:
    return rf"{code}\)?{_GAP}?(?:\(0\) ?)?\(?0?{first}{_digits(rest)}"


_AREA_END = rf"(?:\) ?|{_GAP}| ?/ ?| [-–] ?|[-–.] |\) ?[-–] ?)?"
_PHONE_FORMS = (
    # With a known country code the length is known too, so a number that follows is left alone.
    rf"(?:\+ ?|00 ?)(?:{_after_code(f'4{_GAP}?0', '[2378]', '8')}|{_after_code('63', '9', '9')})",
    rf"(?:\+ ?|00 ?)(?:{_after_code('63', '[2-8]', '7,8')}|{_after_code('373', '[2-8]', '7')})",
    rf"\+4{_GAP}?\(?0[2378]{_digits('8')}",
    rf"\+[1-9]\d{{0,2}}\)?{_GAP}?(?:\(0\) ?)?\(?\d{_digits('7,10')}",
    rf"63{_GAP}?9\d\d{_GAP}?\d{{3}}{_GAP}?\d{{4}}",
    rf"(?<![\d:]{_GAP})(?<!\d:)00[1-9]\d{{0,2}}\)?{_GAP}?(?:\(0\) ?)?\(?\d{_digits('7,10')}",
    r"40(?:7[2-9]|[23][1-7])\d{7}|373[67]\d{7}|40-?7\d\d-\d{3}-\d{3}",  # As chat programs write them
    rf"[2-9]\d\d(?:\) ?|-)\d{{3}}-\d{{4}}|9\d\d[ .]\d{{3}}[ .]\d{{4}}|1-800{_digits('7,9')}",  # No leading zero
    rf"(?<!\d{_GAP})(?:0{_GAP}7|07{_GAP})\d\d{_GAP}?\d{{3}}{_GAP}\d{{3}}",
    rf"(?<!\d{_GAP})(?:0{_GAP}9|09{_GAP})\d\d{_GAP}?\d{{3}}{_GAP}\d{{4}}",
    # National forms. Their first group has three digits or more, which no date or list of drawn numbers has.
    rf"0[89]\d\d{_AREA_END}\d\d{_digits('5')}",  # Philippine mobile
    rf"0[2378]\d\d{_AREA_END}\d\d{_digits('4')}",  # Romanian mobile and county
    rf"0[2-8]\d{_AREA_END}\d\d{_digits('5')}",  # Bucharest, and Philippine province
    rf"(?:02|(?<=\()632){_AREA_END}(?!(?:19|20)\d\d\b)\d{{3,4}}{_GAP}?\d\d{_GAP}?\d\d",  # Manila, not February
)
_GROUPED = rf"(?:{_GAP}?\d)"
# Other countries' national forms. They could be ids, so they do not count after a word such as "code".
_OTHER_FORMS = (
    rf"08\d\d{_AREA_END}\d{{4}}{_GAP}?\d{{4,5}}",  # Indonesia
    rf"0[1-9]\d\d\d{_AREA_END}\d\d{_GROUPED}{{3,4}}",
    rf"0[1-9]\d\d{_AREA_END}\d\d{_GROUPED}{{4,5}}",
    rf"(?<!\d{_GAP})0[1-9]\d{_AREA_END}\d\d{_GROUPED}{{4,6}}",  # Not the middle of a sum
    rf"(?<!\d{_GAP})0[1-9](?:\) ?|{_GAP})(?!(?:19|20)\d\d\b)\d{{3}}{_GROUPED}{{4,5}}",  # Not a month and its year
    rf"(?<!\d{_GAP})(?:1[3-9]\d[ -]\d{{4}}[ -]\d{{4}}|[6-9]\d{{4}} \d{{5}})",  # China and India
)
# These also spell years, ranges and sums, so they count only after a word such as "hotline".
_LOCAL_FORM = (
    rf"(?:40{_GAP}?[237]{_digits('8')}|63{_GAP}?[2-9]{_digits('8,9')}|373{_GAP}?[2-8]{_digits('7')}|\d{{9,13}})|"
    rf"[2-9]\d{{2,3}}[{_DASHES}]\d\d-?\d\d|0[2-9]\d{_digits('6,8')}|0[2-9]{_GAP}\d\d{_digits('6,7')}"
)
_BARE_FORM = rf"\d{{3,4}}{_digits('4,9')}|\d\d{_digits('8,11')}"
# Five pairs, neither more nor fewer: a lottery has six.
_PAIRS = rf"(?<!\d{_GAP})0[1-9](?P<gap>{_GAP})\d\d(?:(?P=gap)\d\d){{3}}(?!(?P=gap)\d\d\b)"
_DRAW = rf"(?<!\d)[0-5]\d(?:(?:{_GAP}| [-–] )[0-5]\d){{5,7}}(?!{_GAP}?\d)"
_LINK = r"(?:https?://|www\.)[^\s。、，]+"
# Japanese and Thai put no space after a number, so only a Latin letter shows that it is part of a code.
_END = r"(?![\dA-Za-zÀ-ɏḀ-ỿ]|[.,]\d{3}(?![\d .-]{7})|,\d\d?\b| ?%)"
_NUMBER = re.compile(
    rf"(?=[hw+(\d])(?:(?P<skipped>{_LINK}|{_DRAW})|(?<![\d#$€₱])(?<!\b\d[.,])(?<!\d\d[.,](?=\d{{3}}[.,]))(?:"
    rf"(?P<open>\()?(?:(?P<phone>{'|'.join(_PHONE_FORMS)})|(?P<pairs>{_PAIRS})|"
    rf"(?P<other>{'|'.join(_OTHER_FORMS)})|(?P<local>{_LOCAL_FORM})|(?P<bare>{_BARE_FORM})){_END}))"
)
_CUE_WORDS = (
    r"tel|telefon(?:ul|ic)?|telefoane(?:le)?|telepono(?:ng)?|(?:tele|cell?)?phone|selpon|hotlines?|landline|trunkline|"
    r"(?:tele)?fax|cp|viber|whats ?app|g-?cash|paymaya|telverde|call|"
    r"t[eé]l[eé](?:fono|phone)|telefone|telepon|simu|điện thoại|телефон|тел|ስልክ|هاتف|फ़?ोन"
)
_LABELS = rf"{_CUE_WORDS}|mob(?:il|ile)?|cell?|contact|sms|text|maya|globe|smart|telegram|signal|revolut|fix"
_CUE_VERBS = r"tumawag|tawagan|i-?text|mag-?text|numerong|suna[țţt]i|apela[țţt]i|contacta[țţt]i|la num[ăa]rul"
_UNSPACED_CUES = "電話|电话|手机|热线|전화|โทร"
_CUE_NEAR = re.compile(rf"\b(?:{_CUE_WORDS}|{_CUE_VERBS})\b|{_UNSPACED_CUES}", re.IGNORECASE)
_CUE_JUST_BEFORE = re.compile(rf"\b(?:tel\.?|(?:{_LABELS})\.? ?(?::|nos?\.?|nr\.?|numbers?|#)):? ?\Z", re.IGNORECASE)
_CUE_WORD_BEFORE = re.compile(
    rf"(?:\b(?:{_CUE_WORDS}|mobile?)(?: (?:la|sa|na|at|[-–]))? |(?:{_UNSPACED_CUES})[:：.]? ?)\Z", re.IGNORECASE
)
_LOTTERY = re.compile(
    r"\b(?:lott?o|loteri|lottery|joker|extra[sg]|c[âa][șşs]tig[ăa]to|winning|[56]/[45]\d)", re.IGNORECASE
)
_CUE_REACH = 70
_CODE_BEFORE = re.compile(r"(?:\b(?:ISBN|EAN|CUI|CIF|IBAN)[ :]{0,2}|\b(?:PHP|Php|P|RO|USD|EUR|RON))\Z")
_ID_BEFORE = re.compile(
    r"(?:\b(?:nos?|nr|id|cod(?:e|ul)?|serial|ref|case|dosar(?:ul)?|isbn(?:-10)?)\.?:? |\w[-/])\Z", re.IGNORECASE
)
_UNIT_AFTER = re.compile(
    r" ?(?:de )?(?:lei|euro|dolari|ron|eur|usd|piso|pesos?|katao|persoane|tone|km|[$€])(?!\w)", re.IGNORECASE
)
_NOT_A_PHONE = re.compile(
    r"\+ ?\d{1,3}(?:\.\d{3})+|\+ ?\d{1,3}(?: \d{3})* 000"  # A signed sum
    r"|(?:19|20)\d\d\D+(?:19|20)\d\d|\d+00\D+\d+00"  # A range
    r"|(?:[0-3]\d([./-])[0-3]\d\1(?:19|20)\d\d|(?:19|20)\d\d([./-])[01]\d\2[0-3]\d)(?:\D.*)?"  # A date
    r"|\d+/[0-3]\d\.[01]\d\.(?:19|20)\d\d"  # A document's number and date
    r"|[1-9]\d{0,2}(?:\D?\d{3})*\D?000\D?000"  # A round sum
)
_SUM = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+|[1-9]\d{0,2}(?:\s\d{3})*\s000")

_CODE = re.compile(rf"(?=[hw\d])(?:(?P<skipped>{_LINK})|(?<![\d#$€₱+])(?<!\d[.,])\d(?:(?:{_GAP}|/)?\d){{5,40}})")
_NUMBERED = r"(?:\W{1,3}(?:nos?|nr|numbers?|num[ăa]r(?:ul)?|id|na|ay|is|este|bancar)\b)*\W{0,4}"
_CUE_CNP = re.compile(r"(?:\bC\.?N\.?P|\bIDNP|\bcod(?:ul)? (?:numeric )?personal)\D{0,20}\Z", re.IGNORECASE)
_CUE_ID = re.compile(
    r"(?:\b(?:TIN|SSS|GSIS|UMID|CRN|PSN|PCN|"
    r"(?i:Phil(?:Health|Sys)|Pag-?IBIG|national ID|pa[șşs]aport(?:ul)?|passport))"
    rf"(?i:{_NUMBERED})[A-Z]{{0,2}}|{_ID_CARD})\Z"
)
_CUE_ACCOUNT = re.compile(rf"\b(?:account|acct|a/c|cont(?:ul)?|card(?:ul)?){_NUMBERED}#? ?\Z", re.IGNORECASE)
_CARD = re.compile(r"[2-6]\d{3}([ -]?)\d{4}\1\d{4}\1\d{4}|3[47]\d\d([ -]?)\d{6}\2\d{5}")
_IBAN = re.compile(rf"(?<![^\W_])(?<![/=])[A-Za-z]{{2}}{_GAP}?\d\d(?:{_GAP}?[A-Za-z0-9]){{11,30}}")
# These start at a digit, which Python finds fast.
_AFTER_COUNTRY = rf"(?<=[A-Z]{{2}}\d)|(?<=[A-Z]{{2}}{_GAP}\d)|(?<=ro\d)|(?<=ro{_GAP}\d)"
_MAY_HAVE_IBAN = re.compile(rf"[0-9](?:{_AFTER_COUNTRY})[0-9](?:{_GAP}?[A-Za-z0-9]{{4}}){{2}}").search
_MAY_HAVE_CODE = re.compile(rf"[0-9](?:[0-9]{{5}}|(?:(?:{_GAP}|/)?[0-9]){{8}})").search
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO", 16: "BE", 18: "DK FI NL", 19: "SI", 20: "AT EE LT LU", 21: "CH HR LI LV", 22: "BG BH DE GB IE RS",
        23: "AE IL", 24: "CZ ES MD RO SA SE SK", 25: "PT", 26: "TR", 27: "FR GR IT", 28: "CY HU PL", 29: "QA UA",
    }.items()
    for country in countries.split()
}  # fmt: skip
_CNP_WEIGHTS = "279146358279"


def mask(text: str) -> str:
    return "\n".join(map(_mask_line, text.split("\n")))


def mask_address(url: str) -> str:
    """The digits of an address are ids and dates, unless it is a link to a chat."""
    return _mask_emails(_CHAT_LINK.sub(rf"\1{PHONE}", url) if _HAS_NINE_DIGITS(url) else url)


def _mask_emails(text: str) -> str:
    for pattern in _EMAILS:
        if not ("@" in text or "＠" in text or _HAS_SPELLED_AT(text)):
            break
        text = pattern.sub(EMAIL, text)
    return text


def _mask_line(line: str) -> str:
    line = mask_address(line)
    line = _mask_ibans(line) if _MAY_HAVE_IBAN(line) else line
    line = _CODE.sub(_mask_code, line) if _MAY_HAVE_CODE(line) else line
    if _HAS_OTHER_DIGIT(line):
        return _mask_phones_in_other_digits(line)
    return _NUMBER.sub(_mask_phone, line) if _HAS_DIGITS(line) else line


def _mask_phones_in_other_digits(line: str) -> str:
    """They are found in a copy with ASCII digits, so that the line keeps its own."""
    plain, position, parts = line.translate(_TO_ASCII), 0, []
    for match in _NUMBER.finditer(plain) if _HAS_DIGITS(plain) else ():
        if (masked := _mask_phone(match)) != match[0]:
            parts += [line[position : match.start()], masked]
            position = match.end()
    return "".join([*parts, line[position:]])


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _CUE_REACH) : match.start()]


def _mask_phone(match: re.Match[str]) -> str:
    if match["skipped"] or _UNIT_AFTER.match(match.string, match.end()):
        return match[0]
    before = _before(match)
    number = match["phone"] or match["pairs"] or match["other"] or match["local"] or match["bare"]
    if _NOT_A_PHONE.fullmatch(number) or not (
        _CUE_JUST_BEFORE.search(before, len(before) - 25) or _is_phone(match, number, before)
    ):
        return match[0]
    encloses_more = match["open"] and number.count(")") <= number.count("(")
    return f"({PHONE}" if encloses_more else PHONE


def _is_phone(match: re.Match[str], number: str, before: str) -> bool:
    """Without a label such as `Tel.:` before it."""
    if _CODE_BEFORE.search(before[-8:]):
        return False
    if match["phone"]:
        return True
    if match["other"]:
        follows_a_number = re.search(r"\d{3}/\Z", before[-4:])  # As in a list of phone numbers.
        return bool(follows_a_number or not _ID_BEFORE.search(before[-12:]) or _CUE_NEAR.search(before))
    if match["pairs"]:
        pairs = [int(pair) for pair in number.split(match["gap"])]
        may_be_drawn = len(set(pairs)) == 5 and min(pairs) > 0 and (max(pairs) < 50 or pairs == sorted(pairs))
        return not _LOTTERY.search(before) and (not may_be_drawn or bool(_CUE_NEAR.search(before)))
    cue = _CUE_WORD_BEFORE.search(before, len(before) - 20) or (match["local"] and _CUE_NEAR.search(before))
    return bool(cue) and not _SUM.fullmatch(number)


def _mask_code(match: re.Match[str]) -> str:
    """A run of digits that starts with a personal code, an identity number or an account."""
    run = match[0]
    if match["skipped"] or _UNIT_AFTER.match(match.string, match.end()):
        return run
    if len(run) < 17 and _NOT_A_PHONE.fullmatch(run):
        return run
    before = _before(match)
    if _SUM.fullmatch(run) and (len(run) < 17 or not _CUE_CNP.search(before)):
        return run
    ends = [digit.end() for digit in re.finditer(r"\d", run)]
    digits = "".join(run[end - 1] for end in ends)
    if len(ends) >= 13 and not run[ends[12] : ends[12] + 1].isdigit():
        is_whole = len(ends) == 13 or (run[:13].isdigit() and run[13] != ".")
        is_code = is_whole and not _CODE_BEFORE.search(before[-8:]) and _is_cnp(digits)
        if is_code or _CUE_CNP.search(before):
            return CNP + _CODE.sub(_mask_code, run[ends[12] :])
    if _NOT_A_PHONE.fullmatch(run):
        return run
    if (card := _CARD.match(run)) and not run[card.end() :][:1].isdigit() and _is_card(card[0]):
        return ACCOUNT + run[card.end() :]
    if _CUE_ID.search(before) and (len(digits) >= 7 or re.search(rf"{_ID_CARD}\Z", before)):
        return ID
    is_account = len(digits) >= 10 and _CUE_ACCOUNT.search(before) and not re.match(r"0[79]\d{8,9}\Z", digits)
    return ACCOUNT if is_account else run


def _mask_ibans(line: str) -> str:
    """One that has its country's length is masked even if mistyped. Others need their check digits."""
    position, start, parts = 0, 0, []
    while found := _IBAN.search(line, start):
        start, code = found.start() + 2, ""
        for end, character in enumerate(found[0], found.start() + 1):
            if character.isalnum():
                code += character
                if len(code) >= 15 and not line[end : end + 1].isalnum() and _is_iban(code):
                    parts += [line[position : found.start()], IBAN]
                    position = start = end
                    break
    return "".join([*parts, line[position:]])


def _is_iban(code: str) -> bool:
    upper = code.upper()
    if not code.isascii() or not code.startswith((upper[:2], "ro")) or sum(map(str.isdigit, code)) < 10:
        return False
    if upper[:2] in _IBAN_LENGTHS and code in (upper, code.lower()):
        return len(code) == _IBAN_LENGTHS[upper[:2]]
    number = int("".join(str(int(character, 36)) for character in upper[4:] + upper[:4]))
    return number % 97 == 1


def _is_card(number: str) -> bool:
    """Luhn's check. Four years in a row can pass it too."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return total % 10 == 0 and not number.startswith("20")


def _is_cnp(code: str) -> bool:
    """A sex, a date of birth, a county, a serial number and a check digit."""
    month, day, county = int(code[3:5]), int(code[5:7]), int(code[7:9])
    check = sum(int(digit) * int(weight) for digit, weight in zip(code, _CNP_WEIGHTS, strict=False)) % 11
    is_placed = 1 <= month <= 12 and 1 <= day <= 31 and (1 <= county <= 52 or county == 70)
    return code[0] != "0" and is_placed and int(code[12]) == (1 if check == 10 else check)
