"""What a person reads before they approve an upload, in Markdown. It quotes no scraped text."""

from corpusmill.orchestration.promotion import read_contest
from corpusmill.orchestration.settings import Product
from corpusmill.orchestration.shelf import Shelf
from corpusmill.warehouse.release.manifest import read_manifest


def describe(shelf: Shelf, product: Product, version: str) -> str:
    facts = _dataset_facts(shelf, version) if product == "dataset" else _model_facts(shelf, version)
    return "\n".join(f"- {fact}" for fact in [*facts, f"Folder: `{shelf.folder(product, version)}`"])


def _dataset_facts(shelf: Shelf, version: str) -> list[str]:
    manifest = read_manifest(shelf.release(version))
    splits = ", ".join(f"{count:,} {split}" for split, count in manifest.counts.items())
    facts = [f"{manifest.rows:,} documents ({splits}); sources: {len(manifest.sources):,}"]
    if changes := manifest.changes:
        facts.append(f"Since v{changes.since_version}: {changes.added:,} added, {changes.removed:,} removed")
    if held := manifest.funnel.left_out.get("held_out"):
        facts.append(f"{held:,} held out from unhealthy outlets")
    if not manifest.links_only:
        facts.append("It holds the **full text**, which may be other people's copyright")
    return facts


def _model_facts(shelf: Shelf, version: str) -> list[str]:
    contest = read_contest(shelf, version)
    return [f"Trained on {shelf.corpus.release_name}@{version}", str(contest or "It has not been evaluated")]
