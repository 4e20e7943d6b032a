"""A plain text file as one row: any lines such as `Title: ...` at its top, a headline, and then the body."""

import re
from itertools import pairwise

from corpusmill.tabular.cells import is_url
from corpusmill.tabular.columns import Columns, snake_case
from corpusmill.tabular.reader import Row

_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"])')
_FIELD = re.compile(r"([^\W\d][\w .-]{0,24}?)\s*[:：](?!//)\s*(.*)")
_RULE = re.compile(r"[-=_*#~]{3,}|")
_DATE = re.compile(
    r"(?:\w+, )?(?:\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}|\d\d? [^\W\d]+\.? \d{4}|[^\W\d]+\.? \d\d?, \d{4})"
    r"(?:[,T ]+\d\d?:[\d:.+Z-]+(?: ?[AP]M)?)?"
)
_ENDS_A_SENTENCE = re.compile(r"""(?<!\.\.)[.,;:。।]["”’»)]?$""")
_LONGEST_TITLE = 250
_LONGEST_WRAPPED_LINE = 120


def is_table(opening: str, columns: Columns) -> bool:
    """Whether a file that is named as a text holds rows."""
    lines = [line for line in opening.split("\n")[:20] if line.strip()]
    if _JSON.match(opening) or columns.by_position:
        return True
    for number, line in enumerate(lines[:3]):
        cells = [cell.strip(' "') for cell in re.split(r"[,;\t|]", line)]
        is_header = not columns.missing(cells) and all(cell.count(" ") < 3 and ":" not in cell for cell in cells)
        if is_header and (len(cells) > 1 or not number):
            return True
    tabs = {line.strip().count("\t") for line in lines[:-1] or lines}
    return (len(lines) > 1 and len(tabs) == 1 and tabs != {0}) or bool(
        re.match(r'"?https?://[^\s,;]+"?[,;]["\w]+ ', opening)
    )


def text_row(text: str, columns: Columns, *, is_prose: bool) -> Row:
    """In verse, only a line that stands alone is a title, and no lines are joined."""
    row, lines, position = Row(1), [line.strip() for line in text.split("\n")], 0
    follows_field = False
    for position, line in enumerate(lines):
        field = _FIELD.fullmatch(line)
        role = field and (columns.role(field[1]) or [None])[0]
        if _RULE.fullmatch(line):
            follows_field = False
            continue
        if field and role in columns.required and not columns.is_fallback(field[1]):
            lines[position] = field[2]
            break
        if field and role and role not in (*row.values, *columns.required) and len(field[2]) <= 2 * _LONGEST_TITLE:
            row.values[role] = re.sub(r'^"([^"]*)"$', r"\1", field[2])
        elif field and follows_field and _is_in_header(lines[position + 1 : position + 2]) and len(line) < 200:
            row.extra[snake_case(field[1])] = field[2]
        elif is_url(line) and " " not in line and "url" not in row.values:
            row.values["url"] = line
        elif is_prose and _DATE.fullmatch(line) and "published_at" not in row.values:
            row.values["published_at"] = line
        elif "title" not in row.values and _is_title(line, lines[position + 1 :], is_prose):
            row.values["title"] = line.lstrip("# ")
        else:
            if field and role in columns.required:
                lines[position] = field[2]
            break
        follows_field = bool(field and (role or follows_field))
    else:
        position = len(lines)
    body = lines[position:]
    row.values = {name: value for name, value in row.values.items() if value}
    row.values[columns.required[0]] = "\n".join(_unwrapped(body) if is_prose else body).strip()
    return row


def _is_in_header(following: list[str]) -> bool:
    return any(_RULE.fullmatch(line) or _FIELD.fullmatch(line) for line in following)


def _is_title(line: str, below: list[str], is_prose: bool) -> bool:
    if not any(below) or len(line) > _LONGEST_TITLE or _ENDS_A_SENTENCE.search(line):
        return False
    if _RULE.fullmatch(below[0]):
        return is_prose or any(first and second for first, second in pairwise(below))
    return is_prose and (bool(_FIELD.fullmatch(below[0])) or is_url(below[0]) or not _is_wrapped([line, *below]))


def _is_wrapped(lines: list[str]) -> bool:
    """Whether lines were broken at a fixed width, and the first is one of those."""
    widest = max(map(len, lines), default=0)
    if widest > _LONGEST_WRAPPED_LINE:
        return lines[1][:1].islower()
    return len(lines[0]) + 1 + len(lines[1].partition(" ")[0]) > widest or lines[1][:1].islower()


def _unwrapped(lines: list[str]) -> list[str]:
    """A paragraph a line, where the file breaks its lines in the middle of sentences."""
    broken = sum(bool(first) and second[:1].islower() for first, second in pairwise(lines))
    widest = max(map(len, lines), default=0)
    if widest > _LONGEST_WRAPPED_LINE or 3 * broken < sum(map(bool, lines)):
        return lines
    joined = lines[:1]
    for previous, line in pairwise(lines):
        if previous and line and (line[0].islower() or len(previous) + 1 + len(line.partition(" ")[0]) > widest):
            joined[-1] += f" {line}"
        else:
            joined.append(line)
    return joined
