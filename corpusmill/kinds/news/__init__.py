"""News articles, and the two papers that train on them."""

from corpusmill.records import CATEGORIES
from corpusmill.registry import Kind, Layout

KIND = Kind(
    name="news",
    view="articles",
    rejects_view="rejects",
    steps="corpusmill.kinds.news.steps:STEPS",
    data="corpusmill.kinds.news.steps:load_classifiers",
    pages=True,
    fields={
        "category": "category categories section article_category topic categorie kategorya",
        "category_raw": "category_raw",
        "image_url": "image_url img_url image_link top_image url_to_image photo_url",
        "image_path": "image_path img_path image_file image_filename image img photo",
    },
    commands={"reproduce": "corpusmill.kinds.news.commands:app"},
    corpora={
        "news-fil": {"language": "fil", "recipe": "filipino-psa"},
        "news-ro": {"language": "ro", "recipe": "romanian-finetune"},
    },
    release=Layout(
        noun="articles",
        columns=(
            "category_raw", "category", "image_url", "words", "dateline",
            "language_score", "english_share", "diacritic_rate", "repetition", "quality",
            "predicted_category", "predicted_confidence",
        ),
        predicted=("predicted_category", "predicted_confidence"),
        classes={"category": CATEGORIES},
        open_classes=("category",),
        link_columns=("category_raw", "category", "image_url", "predicted_category"),
        photos=True,
        boilerplate=True,
        exports={"balitanlp": "corpusmill.kinds.news.balitanlp:Export"},
        limits=(
            "`category` is mapped from each outlet's own sections by rule, and nobody has checked it against the text.",
            "Text is extracted automatically, so some articles lack a paragraph or keep a caption.",
            "The articles carry their outlets' views and errors, and they name real people.",
        ),
    ),
)  # fmt: skip
