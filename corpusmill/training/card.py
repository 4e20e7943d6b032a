"""The model card, which names the pretrained base and its licence. It claims no licence for the model itself."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData, hf_hub_download

from corpusmill.config.model_record import RECORD_FILE, ModelRecord
from corpusmill.training.release import Release
from corpusmill.training.settings import MACHINE_SETTINGS

CARD_FILE = "README.md"
# Carried from card to card, so that a model trained from one of ours still shows the first base's licence.
_BASE_LICENCE = "base_model_license"
# Those of the default bases, for a host that has their weights and cannot reach the Hub.
_KNOWN_LICENCES = {"jcblaise/gpt2-tagalog": "gpl-3.0", "Qwen/Qwen3-0.6B-Base": "apache-2.0"}


def write_card(folder: Path, record: ModelRecord, release: Release, base: str) -> None:
    """`base` is where the network was loaded from, and empty for a new one. The card names no path on this machine."""
    assert record.outcome
    facts = ModelCardData(
        library_name="transformers", pipeline_tag="text-generation", tags=["corpusmill", record.recipe]
    )
    facts["language"] = [code.replace("_", "-").partition("-")[0] for code in release.languages] or None
    title = f"A model from the `{record.recipe}` recipe"
    if language := _plain(release.language_name):
        title = f"A model for {language}, from the `{record.recipe}` recipe"
    source = f"the release `{_plain(release.label)}`," if release.label else "the release"
    origin = _describe_base(base, facts) if base else "It has no pretrained base: it was trained from scratch."
    settings = "\n".join(f"| `{name}` | {_without_path(value)} |" for name, value in _used_settings(record).items())
    card = f"""\
---
{facts.to_yaml()}
---

# {title}

Trained by corpusmill {record.versions["corpusmill"]} on {source} with hash `{record.release_hash}`.
It has {record.outcome.parameters:,} parameters. The weights are those of step {record.outcome.best_step:,} of \
{record.outcome.steps:,}, where the validation loss was lowest: {record.outcome.validation_loss:.3f} nats per token.

{origin}

What it writes is invented, even where it names real people, and it may repeat passages of its training text.

```python
from corpusmill.training.writer import Writer

print(Writer.load("its folder, or its name on the Hub").write()[0])
```

`{RECORD_FILE}` has the full record of the run.

| Setting | Value |
|---|---|
{settings}
"""
    (folder / CARD_FILE).write_text(card, "utf-8")


def _used_settings(record: ModelRecord) -> dict[str, Any]:
    unused = set(MACHINE_SETTINGS)
    if (conditions := record.settings.get("condition_on")) not in ("image", "both"):
        unused.add("image_encoder")
    if conditions == "none":
        unused |= {"context_learning_rate", "separate_projections"}
    if record.settings.get("minutes"):  # The clock ended the run, and these were only upper bounds.
        unused |= {"epochs", "max_steps"} - record.requested.keys()
    return {name: value for name, value in record.settings.items() if name not in unused and value is not None}


def _describe_base(base: str, facts: ModelCardData) -> str:
    """The paragraph about the base. `facts` gets the same, for programs to read."""
    stated = _card_of(base)
    if Path(base).is_dir():
        name = f"the local model `{_plain(Path(base).resolve().name)}`"
        if stated.get(_BASE_LICENCE) and (earlier := _plain(stated.get("base_model"))):
            name += f", which comes from `{earlier}`"
            facts["base_model"] = earlier
    else:
        name = f"[{base}](https://huggingface.co/{base})"
        facts["base_model"] = base
    own = stated.get("license_name") or stated.get("license") or _KNOWN_LICENCES.get(base)
    licences = ", ".join(dict.fromkeys(filter(None, map(_plain, (own, stated.get(_BASE_LICENCE))))))
    if not licences:
        return f"Its base is {name}. The base's licence is unknown, so find it out before you share this model."
    facts[_BASE_LICENCE] = licences
    return f"Its base is {name}. The base's licence is `{licences}`, and its terms may apply to this model too."


def _card_of(base: str) -> dict[str, Any]:
    try:
        path = Path(base, CARD_FILE) if Path(base).is_dir() else Path(hf_hub_download(base, CARD_FILE))
        return ModelCard(path.read_text("utf-8"), ignore_metadata_errors=True).data.to_dict()
    except Exception:  # Whatever is wrong with the network or with that card must not cost a finished run.
        return {}


def _plain(value: object) -> str:
    """Text from another card, without anything that Markdown or HTML would act on."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return re.sub(r"[^\w .,+/@-]", "", text)[:200].strip()


def _without_path(value: object) -> object:
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
