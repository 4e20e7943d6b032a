"""One run of a recipe: prepare, train and save."""

import atexit
import os
import re
import shutil
from pathlib import Path
from typing import Any

import torch
from msgspec import structs
from torch import distributed

from corpusmill.config.model_record import RECORD_FILE, ModelRecord, note_model
from corpusmill.files import sync, writing_to
from corpusmill.progress import Progress
from corpusmill.training.card import write_card
from corpusmill.training.devices import explaining_memory, pick_device
from corpusmill.training.model import LanguageModel
from corpusmill.training.recipes import recipe_named
from corpusmill.training.release import Release
from corpusmill.training.settings import MACHINE_SETTINGS, is_first_process
from corpusmill.training.trainer import Trainer, affordable_validation

_MEMORY_REMEDY = 'Run again with smaller passes, such as `settings={"pass_tokens": 512}`, or a smaller `base=`.'


def run(
    name: str,
    release: Release,
    folder: Path,
    given: dict[str, Any],
    earlier: ModelRecord | None,
    progress: Progress,
    started: float,
) -> ModelRecord:
    recipe = recipe_named(name)
    settings = recipe.settings(given)
    device = pick_device(settings.device)
    release.require("train", recipe.columns)
    release.require("validation", recipe.columns)
    if earlier:
        chosen = given | {key: value for key, value in earlier.settings.items() if key not in MACHINE_SETTINGS}
        settings = recipe.settings(chosen)
    else:
        chosen = recipe.choose(given, release, device) | given
        settings = recipe.resolve(recipe.settings(chosen), release)

    with explaining_memory(_MEMORY_REMEDY):
        torch.manual_seed(settings.seed)
        model = recipe.build(release, settings, device, progress).place(device)
        train = recipe.dataset(release, "train", model, settings, progress)
        validation = recipe.dataset(release, "validation", model, settings, progress)
        if "validation_examples" not in chosen:
            count = affordable_validation(model, train, validation, settings)
            settings = structs.replace(settings, validation_examples=count)
        record = ModelRecord.begin(name, release.folder, release.hash, folder, given, settings, "torch", "transformers")
        # The processes meet only now: preparing data can take longer than they would wait for each other.
        _join_other_processes(device)
        # Leaving waits for the others, so a process that fails must just exit; torchrun then ends the rest.
        atexit.unregister(_leave_other_processes)
        trainer = Trainer(model, train, validation, settings, recipe.optimisers(model, settings))
        if is_first_process():
            record.save(folder)
            note_model(release.folder, folder)
        with writing_to(folder):
            record.outcome = trainer.run(folder, progress, started)
        atexit.register(_leave_other_processes)

    if is_first_process():
        with writing_to(folder):
            _finish(model, record, release, folder)
    return record


def _finish(model: LanguageModel, record: ModelRecord, release: Release, folder: Path) -> None:
    try:
        model.save(folder)
    except Exception as error:
        # safetensors and tokenizers give the system's error only as text.
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise
    write_card(folder, record, release, model.network.config.name_or_path)
    for file in folder.glob("*.safetensors"):
        shutil.copymode(folder / RECORD_FILE, file)  # safetensors writes for the owner alone, whatever the umask.
    for file in sorted(folder.glob("[!.]*")):
        sync(file)
        if file.suffix in (".safetensors", ".json") and file.name != RECORD_FILE:
            record.files[file.name] = file.stat().st_size
    record.save(folder)  # From here on, the model counts as finished.


def _join_other_processes(device: torch.device) -> None:
    """Once for the life of the process: under torchrun, a group cannot be formed a second time."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        return
    if device.type == "cuda":
        distributed.init_process_group("nccl", device_id=device)
    else:
        distributed.init_process_group("gloo")


def _leave_other_processes() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
