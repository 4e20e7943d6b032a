from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption
from corpusmill.cli.model_common import (
    BaseOption,
    MaxStepsOption,
    ReleaseOption,
    SeedOption,
    SetOption,
    model_work,
    release_folder,
    settings_from,
)

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="For news in any language: filipino-psa, romanian-scratch or romanian-finetune. "
            "For verse: vietnamese-poems or haiku."
        ),
    ],
    release: ReleaseOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder.")],
    base: BaseOption = None,
    max_steps: MaxStepsOption = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the training split.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Examples a step, over all processes.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    condition_on: Annotated[
        str | None, typer.Option(help="filipino-psa: image, category, both or none; by default what the release has.")
    ] = None,
    image_encoder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="filipino-psa: a ResNet, or `pixels` to download nothing.")
    ] = None,
    seed: SeedOption = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = None,
    assignments: SetOption = None,
    home: HomeOption = None,
) -> None:
    """Train a model on a release. The same command again resumes a run that was stopped.

    Example: corpusmill train filipino-psa --release balita --out models/balita --base tiny
    """
    settings = settings_from(
        assignments,
        base=base,
        max_steps=max_steps,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        condition_on=condition_on,
        image_encoder=image_encoder,
        seed=seed,
        device=device,
    )
    with model_work() as progress:
        from corpusmill.training.progress import is_first_process
        from corpusmill.training.train import train as train_model

        trained = train_model(recipe, release_folder(release, home), out, settings, progress)
    if not is_first_process():
        return
    outcome = trained.outcome
    typer.echo(
        f"{'Already trained' if trained.already_finished else 'Trained'}: {trained.folder}\n"
        f"{outcome.parameters:,} parameters, {outcome.steps:,} steps on {outcome.device} in {outcome.precision}. "
        f"Kept step {outcome.best_step:,}, with validation loss {outcome.validation_loss:.3f}."
    )
    if conditions := trained.settings.get("condition_on"):
        encoder = f" Image encoder: {trained.settings['image_encoder']}." * (conditions in ("image", "both"))
        typer.echo(f"Conditioned on: {conditions}.{encoder}")
