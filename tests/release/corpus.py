"""Small warehouses of model-written stories, and ways to read a release back."""

import json

import pyarrow.parquet as pq

from corpusmill.config.model_record import ModelRecord, Outcome
from corpusmill.config.settings import Settings
from corpusmill.records import SPLITS, ImportedRow
from corpusmill.warehouse.imports.staging import import_documents
from corpusmill.warehouse.release import Selection, make_release
from corpusmill.warehouse.release.takedown import remove
from tests.sites import story


def row(number, more="", language="fil", **changes):
    """Of each five, the last two go to validation and test."""
    told = story(number, language)
    made = {
        "source": "private-scrape.csv",
        "line": number + 2,
        "outlet": "tala",
        "language": language,
        "body": "\n".join([*told.paragraphs, more]).strip(),
        "title": told.title,
        "url": url(number, language),
        "date_text": told.published.isoformat(),
        "category_raw": told.section,
        "split": SPLITS[max(0, number % 5 - 2)],
    }
    return ImportedRow(**made | changes)


def url(number, language="fil"):
    return f"https://tala.example/{language}/kuwento-{number}"


def store(home, rows, **tables):
    rows = [row(one) if isinstance(one, int) else one for one in rows]
    return import_documents(home, Settings(tables), "news", rows)


def release(home, name="news", selection=None, settings=None, balitanlp=False, **options):
    options = {"exports": ["balitanlp"] * balitanlp} | options
    return make_release(home, Settings(settings or {}), name, selection or Selection("fil"), **options)


def take_down(home, *targets):
    remove(home, Settings(), [url(target) if isinstance(target, int) else target for target in targets])


def rows_of(folder, pattern="data/*.parquet"):
    return [one for shard in sorted(folder.glob(pattern)) for one in pq.read_table(shard).to_pylist()]


def by_number(folder, pattern="data/*.parquet"):
    return {int(one["url"].rpartition("-")[2]): one for one in rows_of(folder, pattern)}


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def all_text(folder):
    """Everything that a reader of the folder could find, compressed or not."""
    plain = [content.decode() for path, content in files_of(folder).items() if path.endswith((".json", ".md"))]
    return "\n".join([*plain, *map(str, rows_of(folder, "*/*.parquet"))])


def model_folder(folder, made, finished=True, weights=b"weights" * 500):
    """Laid out as `train` leaves one."""
    outcome = Outcome(3, 3, 1.5, 100, 0.1, 10, "cpu", "fp32") if finished else None
    ModelRecord(
        recipe="filipino-psa",
        release=str(made.folder),
        release_from_model="../../releases/news/v1",
        release_hash=made.hash,
        seed=1,
        requested={"base": str(folder.parent / "base-model")},
        settings={"base": str(folder.parent / "base-model")},
        versions={"corpusmill": "0"},
        outcome=outcome,
    ).save(folder)
    files = {
        "README.md": b"# A model\n",
        "model.safetensors": weights,
        "config.json": json.dumps({"_name_or_path": str(folder), "n_layer": 2}).encode(),
        "tokenizer.json": json.dumps({"merges": [["/", "/a/b"]]}).encode(),
        "checkpoint/state.pt": b"state",
        "checkpoint/best.safetensors": b"best",
        "logs/events.out.tfevents.1": b"events",
        "ratings.csv": b"text",
        ".lock": b"",
    }
    for path, content in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def truncate(file):
    content = file.read_bytes()
    file.unlink()  # It may be read-only, or a link that others share.
    file.write_bytes(content[: len(content) // 2])
