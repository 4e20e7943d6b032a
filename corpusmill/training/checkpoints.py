"""What a run needs in order to resume. Data order and dropout follow from the seed and the step, so they need none."""

import math
import pickle
from pathlib import Path
from typing import Any

import torch
from msgspec import Struct, structs

from corpusmill.config.model_record import CHECKPOINT_STATE
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing


class State(Struct):
    data: str  # The key of the training tokens.
    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float = math.inf


class Checkpoints:
    def __init__(self, out: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.folder, self.optimiser = out / CHECKPOINT_STATE.parent, optimiser
        self.weights = {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}

    def resume(self, data: str) -> State:
        if not (self.folder / CHECKPOINT_STATE.name).is_file():
            return State(data)
        saved = self._read(CHECKPOINT_STATE.name)
        if saved["state"]["data"] != data:
            raise CorpusmillError(
                f"The tokenizer or the recipe has changed since {self.folder} was written. Delete it to start again."
            )
        state = State(**saved["state"])
        self._set_weights(saved["weights"])
        self.optimiser.load_state_dict(saved["optimiser"])
        del saved
        if state.best_step:
            self._read(_best_file(state))  # So that damage shows now, and not when training ends.
        return state

    def save(self, state: State) -> None:
        """The best weights go first, under their step, so that a saved state always finds the ones that it names."""
        if state.step == state.best_step:
            self._write(_best_file(state), self.weights)
        saved = {"state": structs.asdict(state), "weights": self.weights, "optimiser": self.optimiser.state_dict()}
        self._write(CHECKPOINT_STATE.name, saved)
        for file in self.folder.iterdir():
            if file.name not in (CHECKPOINT_STATE.name, _best_file(state)):
                file.unlink()

    def restore_best(self, state: State) -> None:
        if state.best_step != state.step:
            self._set_weights(self._read(_best_file(state)))

    def _set_weights(self, saved: dict[str, torch.Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(saved[name])

    def _write(self, name: str, content: object) -> None:
        # Through a Python file, a full disk is an OSError that says so.
        with replacing(self.folder / name) as scratch, scratch.open("wb") as file:
            try:
                torch.save(content, file)
            except RuntimeError as error:
                raise (error.__context__ or error) from None

    def _read(self, name: str) -> Any:
        try:
            return torch.load(self.folder / name, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise CorpusmillError(f"Cannot read {self.folder / name}. Delete {self.folder} to start again.") from error


def _best_file(state: State) -> str:
    return f"best-{state.best_step}.pt"
