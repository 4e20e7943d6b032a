"""The model card."""

from pathlib import Path

from corpusmill.config.model_record import RECORD_FILE, ModelRecord


def write_card(folder: Path, record: ModelRecord) -> None:
    """It names no path on this machine, and claims no licence."""
    assert record.outcome
    settings = "\n".join(
        f"| `{name}` | {Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value} |"
        for name, value in record.settings.items()
    )
    card = f"""\
---
library_name: transformers
pipeline_tag: text-generation
tags: [corpusmill, {record.recipe}]
---

# A `{record.recipe}` model

Trained by corpusmill {record.versions["corpusmill"]} on the release with hash `{record.release_hash}`.
It has {record.outcome.parameters:,} parameters. The weights are those of step {record.outcome.best_step:,} of \
{record.outcome.steps:,}, where the validation loss was lowest: {record.outcome.validation_loss:.3f} nats a token.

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
    (folder / "README.md").write_text(card, "utf-8")
