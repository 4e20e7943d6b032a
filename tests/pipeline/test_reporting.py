"""What a task says to someone who has only Airflow's pages. The scheduler's tests see it arrive there."""

import random
import re

import pytest
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from markdown_it import MarkdownIt

from corpusmill.config.settings import Settings
from corpusmill.orchestration.advice import for_task
from corpusmill.orchestration.dropfolder import drop_folder, import_deliveries
from corpusmill.orchestration.settings import REPO_PATTERN
from corpusmill.orchestration.summary import Summary
from tests.sites import story


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("Give `since=` or --until.", "Give the form's field “First date” or the form's field “Last date”."),
        ('Use `device="cpu"`, or lower `batch_size=`.', 'Use `device = "cpu"` here, or lower `batch_size` here.'),
        ("It is full. Free some, and run the command again.", "It is full. Free some, and clear this task."),
        ("No answer. Run the same command again later.", "No answer. Clear this task later."),
        ("It is damaged. Run `corpusmill rebuild`.", "It is damaged. Trigger the DAG `rebuild`."),
        ("Delete it, and run `corpusmill rebuild`.", "Delete it, and trigger the DAG `rebuild`."),
        ("It is new. `corpusmill rebuild` applies it.", "It is new. The DAG `rebuild` applies it."),
        ("https://a.example/b--c answered 403.", "https://a.example/b--c answered 403."),
    ],
)
def test_advice_names_fields_and_settings(message, said):
    assert for_task(message, {"since": "First date", "until": "Last date"}, "here") == said


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (b"a,b\n1,2\n", "no column holds the body", "Name the column of the text `body`"),
        ("body\nţară\n".encode("cp1250"), "is not UTF-8", "saved as UTF-8"),
        (f"body\n{story(1).paragraphs[0]}\n".encode(), "1 language", "the language's folder"),
    ],
)
def test_a_dropped_file_is_told_no_option(home, content, cause, remedy):
    (folder := drop_folder(home) / "news/ro").mkdir(parents=True)
    (folder / "a.csv").write_bytes(content)
    [reason] = import_deliveries(home, Settings(), 0).reasons
    assert "a.csv" in reason and cause in reason and remedy in reason and not re.search(r" --|=[`\"{]", reason)


@pytest.mark.parametrize("outlets", [3, 300])
def test_a_note_fits_and_keeps_totals_failures_and_a_persons_words(outlets):
    run, columns = Summary(), ["Outlet", "Status", "Kept"]
    for number in range(outlets - 1):
        run.add_row(columns, f"ziar-{number}", "ok", 1000)
    run.add_row(columns, "<b>z|z</b>", "blocked", 0)
    note = run.note(run.note("My own words."))
    html = MarkdownIt().enable("table").render(note)
    assert len(note) <= 1000 and note.startswith("My own words.") and note.count("Outcome") == 1
    assert "<td>&lt;b&gt;z|z&lt;/b&gt;</td>" in html and f">{(outlets - 1) * 1000:,}</td>" in html
    assert f"{(outlets - 1) * 1000:,} kept from {outlets} outlets. 1 failed" in note.split("\n")[2]
    assert ("The rest is" in note) == (outlets == 300)


def test_the_headline_is_the_work_and_not_the_check_after_it():
    run = Summary(lines={"backfill": "Kept 273.", "check_news_am": "A release is due."})
    assert run.note(None).startswith("**Outcome:** Kept 273.")


def test_the_form_takes_the_names_that_the_hub_takes():
    chance = random.Random(0)
    for _ in range(3000):
        name = "".join(chance.choices(["a", "Z9", "_", "-", ".", "/", " ", ".git", ":"], k=chance.randint(0, 5)))
        try:
            validate_repo_id(name)
        except HFValidationError:
            assert not re.search(REPO_PATTERN, name), name
        else:
            assert re.search(REPO_PATTERN, name), name
