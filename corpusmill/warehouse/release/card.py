"""The dataset card, from a Markdown template in which every value stays text."""

import tomlkit
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from corpusmill.registry import find_kind
from corpusmill.text import markdown_text
from corpusmill.warehouse.release import overlap
from corpusmill.warehouse.release.licences import hub_licence
from corpusmill.warehouse.release.manifest import WITHHELD, Manifest

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
_REASONS = {
    "superseded": "an earlier version of a story, or a worse copy of it",
    "notice": "a temporary notice, such as an error or consent page, in place of the story",
    "refusal": "the response with which a site deleted a story or opted it out",
    "truncated": "a page that was cut off",
    "duplicate": "a copy of another row, or the same page fetched again",
    "near_duplicate": "nearly a copy of another row",
    "too_short": "too few words",
    "boilerplate": "too few words once cookie banners, footers and the like were cut",
    "non_latin": "too much of it is in another script",
    "html": "full of HTML tags or entities",
    "not_article": "a page that is not a story, such as a section's front page",
    "too_large": "a page that was too large to read",
    "bad_row": "a row of an imported file that could not be read",
    "error": "a fault in corpusmill or in a step",
    "paywalled": "behind a paywall",
    "language": "in another language",
    "removed": "taken down by the maker of this release",
    "below_standard": "below the standard of this kind of release",
    "not_selected": "outside the maker's selection",
    "held_out": "crawled while its outlet was unhealthy, or held back by the maker",
    "crosses_splits": "a near-copy of a row in another split",
    "excerpt": "most of its text is inside a story in another split",
    "benchmark_overlap": "it shares text with a benchmark",
    "low_quality": "its `quality` score is too low for a strict release",
    "damaged": "it has words with lost letters or with spaces inside, which could not be repaired",
    "outlet_cap": "its source already has the largest share that is allowed",
    **WITHHELD,
}
_WAYS = {
    "crawl": "The live sites",
    "import": "Imported files",
    "wordpress": "The sites' WordPress APIs",
    "wayback": "The Internet Archive's Wayback Machine",
    "commoncrawl": "Common Crawl",
    "ccnews": "Common Crawl's CC-NEWS",
}
_COLUMNS = {
    "id": "Stays the same in later versions, even if the text is corrected",
    "url": "The URL of the original page",
    "outlet": "The source, or `imported` if a file named none",
    "language": "The code of the text's language",
    "title": "The title, which is not part of the body",
    "author": "The author, as the source gives it",
    "body": "The cleaned text, with one paragraph or verse on each line",
    "body_sha256": "The SHA-256 of the body that a full release would have",
    "published_at": "As the source gives it, in UTC",
    "published_on": "The day in the source's time zone",
    "fetched_at": "When the page was crawled, or captured by a web archive; null for an imported row",
    "category_raw": "The source's own section",
    "category": "A class, mapped from that section by rule",
    "predicted_category": "The class that a classifier predicted",
    "predicted_confidence": "The estimated chance that this prediction is right",
    "image_url": "The URL of the main photo",
    "words": "The number of words in the body",
    "dateline": "The place and date that were cut from the start of the body",
    "language_score": "The estimated share of the text that is in its language",
    "english_share": "The estimated share that is in English",
    "diacritic_rate": "The share of Latin letters with a diacritic",
    "repetition": "The share of the text that is in repeated sentences",
    "quality": "A score by rule, from 0 to 1; repetition and damage lower it",
    "split": "`train`, `validation` or `test`",
}


def render(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"text": markdown_text, "number": "{:,}".format, "percent": "{:.1%}".format}
    return templates.get_template(template).render(values)


def _tasks_header(manifest: Manifest) -> dict[str, list[str]]:
    if manifest.links_only:
        return {}
    filled = (
        sum(any(counts.values()) for name, counts in classes.items() if name != "Other")
        for classes in manifest.classes.values()
    )
    return {"task_categories": ["text-generation", *["text-classification"] * (max(filled, default=0) > 1)]}


def dataset_card(manifest: Manifest) -> str:
    configs = {"default": ("data", manifest.counts), "images": ("images", manifest.image_counts)}
    configs = {name: (folder, counts) for name, (folder, counts) in configs.items() if counts}
    by_language = manifest.language_counts or {manifest.language: manifest.counts}
    header = {
        "pretty_name": manifest.name,
        "language": [code for code, counts in by_language.items() if any(counts.values())],
        **({"license": hub_licence(manifest.licence)} if manifest.licence else {}),
        **_tasks_header(manifest),
        "size_categories": [_SIZES[min(max(len(str(manifest.rows)) - 3, 0), len(_SIZES) - 1)]],
        "tags": [manifest.kind, "corpusmill"],
        "configs": [
            {
                "config_name": name,
                # Without it, `datasets` serves from its cache any other release whose folder has the same name.
                "description": f"Release {manifest.hash}",
                "data_files": [{"split": split, "path": f"{folder}/{split}-*.parquet"} for split in counts],
            }
            for name, (folder, counts) in configs.items()
        ],
        "dataset_info": [{"config_name": name, "features": _features(manifest, name)} for name in configs],
    }
    if any("of list" in dtype for dtype in manifest.columns.values()):
        del header["dataset_info"]  # `datasets` reads lists of lists from the shards.
    dated = [source for source in manifest.sources if source.first and source.last]
    span = (min(str(one.first) for one in dated), max(str(one.last) for one in dated)) if dated else None
    profile = tomlkit.dumps({"languages": manifest.own_profiles})
    layout = find_kind(manifest.kind).release
    unlabelled = tuple(f"`{name}`" for name in layout.classes if name not in manifest.classes)
    meanings = _COLUMNS | {
        name: f"Added by the step {markdown_text(step.name)}" for step in manifest.steps for name in step.columns
    }
    wording = {"reasons": _REASONS, "meanings": meanings, "ways": _WAYS}
    values = {"span": span, "profile": profile, "overlap_size": overlap.SIZE, **wording}
    limits = [limit for limit in layout.limits if not limit.startswith(unlabelled)]
    labelled = {name: sum(sum(one.values()) for one in classes.values()) for name, classes in manifest.classes.items()}
    text = render("card.md.jinja", release=manifest, layout=layout, limits=limits, labelled=labelled, **values)
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n\n{text}"


def _features(manifest: Manifest, config: str) -> list[dict[str, object]]:
    features: list[dict[str, object]] = []
    for name, dtype in manifest.columns.items():
        if name in manifest.classes:
            names = {str(number): label for number, label in enumerate(manifest.classes[name])}
            features.append({"name": name, "dtype": {"class_label": {"names": names}}})
        elif dtype.startswith("list of "):
            features.append({"name": name, "list": dtype.removeprefix("list of ")})
        else:
            features.append({"name": name, "dtype": dtype})
    return [*features, {"name": "image", "dtype": "image"}] if config == "images" else features
