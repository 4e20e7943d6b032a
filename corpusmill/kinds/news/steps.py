"""The steps of news, the same for crawled pages and imported rows."""

import pyarrow as pa

from corpusmill.config.home import Home
from corpusmill.kinds.news.sections import Sections
from corpusmill.records import Document
from corpusmill.registry import step
from corpusmill.transforms import steps
from corpusmill.transforms.steps import Context


@step(columns={"category_raw": str, "category": str}, sees_rejects=True)
def classify(document: Document, context: Context) -> None:
    sections = context.tool(Sections)
    if context.as_found:
        document.category_raw, document.category = sections.classify_as_paper(document.category_raw, document.url)
    else:
        given = steps.clean_line(document.category_raw, context.language)
        document.category_raw, document.category = sections.classify(given, document.url)


@step(columns={"image_url": str, "image_path": str})
def keep_photo(document: Document) -> None:
    """The document arrives with both, and declaring them stores them. The path is relative to the data folder."""


@step(columns={"extractor": str, "selector_missed": bool})
def keep_extractor(document: Document) -> None:
    """How the body was found, and whether the outlet's selector gave no plausible one. A page arrives with both."""


def load_classifiers(home: Home | None) -> object:
    """The kind's data: the classifier of each language that `label` has given one, or None."""
    if home is None:
        return None
    from corpusmill.warehouse.storage import labelling

    return labelling.load_classifiers(home, "news")


@step(columns={"predicted_category": str, "predicted_confidence": pa.float32()}, measures=True)
def predict_category(document: Document, context: Context) -> None:
    if context.data and (classifier := context.data.get(document.language)):
        document.predicted_category, document.predicted_confidence = classifier.predict(document.title, document.body)


STEPS = [
    steps.clean_text,
    classify,
    keep_photo,
    steps.cut_boilerplate,
    steps.check_length,
    steps.check_script,
    steps.check_markup,
    steps.check_language,
    steps.measure_signals,
    keep_extractor,
    predict_category,
]
