"""Model-written stories, as a file to import."""

import json

from corpusmill.config.settings import Settings
from corpusmill.warehouse.imports import ImportOptions, import_files
from tests.sites import story


def write_stories(file, numbers, language="ro", outlet="own"):
    stories = (story(number, language) for number in numbers)
    rows = (
        {"title": one.title, "body": "\n".join(one.paragraphs), "outlet": outlet, "section": one.section}
        for one in stories
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    return file


def import_stories(home, numbers, language="ro", outlet="own"):
    file = write_stories(home.root.parent / "stories.jsonl", numbers, language, outlet)
    return import_files(home, Settings(), [file], ImportOptions(language)).tally
