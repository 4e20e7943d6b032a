"""The training loop, with the checkpoints and logs that it writes."""

import math
import pickle
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import Struct, structs
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from corpusmill.config.model_record import CHECKPOINT_STATE, Outcome
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.progress import Progress, silent
from corpusmill.training.data import Dataset, passes, sample, scored_tokens
from corpusmill.training.devices import bf16_pays, compiling_pays, seed_device, total_memory
from corpusmill.training.model import LanguageModel, make_batch
from corpusmill.training.settings import TrainSettings


class State(Struct):
    data: str  # The key of the training tokens.
    step: int = 0
    tokens: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float = math.inf


class Checkpoints:
    """What a run needs in order to resume. Data order and dropout follow from the seed and the step."""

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


class Logs:
    """Figures for TensorBoard. Its own writer works in a thread, which a full disk ends with a traceback."""

    def __init__(self, out: Path, first_step: int) -> None:
        """What an earlier attempt logged from `first_step` on is no longer shown."""
        self._file = out / "logs" / f"events.out.tfevents.{time.time_ns()}"
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._write(file_version="brain.Event:2")
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, figures: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in figures.items()]
        self._write(step=step, summary=Summary(value=values))

    def _write(self, **fields: Any) -> None:
        with self._file.open("ab") as stream:
            RecordWriter(stream).write(Event(wall_time=time.time(), **fields).SerializeToString())


_STEPS_A_REPORT = 10
_FEWEST_STEPS_A_VALIDATION = 20


class Trainer:
    def __init__(self, model: LanguageModel, train: Dataset, validation: Dataset, settings: TrainSettings) -> None:
        self.model, self.train, self.validation, self.settings = model, train, validation, settings
        self.device = model.device
        self.rank, self.processes = 0, 1
        if distributed.is_initialized():
            self.rank, self.processes = distributed.get_rank(), distributed.get_world_size()

        context_tokens = min(settings.context_tokens, model.context_tokens)
        self.pieces = train.pieces(context_tokens, truncate=settings.truncate)
        chosen = sample(len(validation.examples), settings.validation_examples)
        self.validation_pieces = validation.subset(chosen).pieces(context_tokens, truncate=settings.truncate)
        if not len(self.pieces) or not len(self.validation_pieces):
            raise CorpusmillError("The prompts fill the whole context. Raise the setting `context_tokens`.")
        self.steps_an_epoch = math.ceil(len(self.pieces) / settings.batch_size)
        self.steps = settings.max_steps or settings.epochs * self.steps_an_epoch
        self._order = -1, self.pieces

        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.trained = [weight for weight in model.parameters() if weight.requires_grad]
        self._check_memory()
        self.optimiser = self._make_optimiser()
        self.pass_tokens = settings.pass_tokens or model.pass_tokens
        auto = settings.precision == "auto"
        self.bf16 = bf16_pays(self.device, self.parameters) if auto else settings.precision == "bf16"
        tokens = self.pieces["length"].sum() * self.steps / self.steps_an_epoch
        if compiling_pays(self.device, self.parameters, tokens) if settings.compile is None else settings.compile:
            # A graph that fails to compile runs as it is.
            torch._dynamo.config.suppress_errors = True
            # Split into DDP's buckets, a graph with changing shapes compiles many times over.
            torch._dynamo.config.optimize_ddp = False
            model.compile_passes()
        self.replica: Any = model
        if self.processes > 1:
            self.replica = DistributedDataParallel(model, broadcast_buffers=False)

    def run(self, out: Path, progress: Progress) -> Outcome:
        """Train from the checkpoint in `out`, if any. The first process ends with the best weights in its model."""
        checkpoints = Checkpoints(out, self.model, self.optimiser)
        state = checkpoints.resume(self.train.key)
        validate_every = self.settings.validate_every or max(self.steps_an_epoch, _FEWEST_STEPS_A_VALIDATION)
        leads = self.rank == 0
        progress = progress if leads else silent
        saved_at, detail = time.monotonic(), ""
        logs = Logs(out, state.step + 1) if leads else None
        while state.step < self.steps:
            stop = min(self.steps, *((state.step // n + 1) * n for n in (_STEPS_A_REPORT, validate_every)))
            figures = self._advance(state, stop, progress, detail)
            validates = state.step % validate_every == 0 or state.step == self.steps
            if validates:
                figures["validation/loss"] = loss = self.validate()
                if loss < state.best_loss:
                    state.best_loss, state.best_step = loss, state.step
            if logs is None:
                continue
            logs.add(state.step, figures)
            progress("Training", state.step, self.steps, detail := _describe(figures, state))
            overdue = time.monotonic() - saved_at >= self.settings.checkpoint_seconds
            if state.step < self.steps and (validates or overdue):
                checkpoints.save(state)
                saved_at = time.monotonic()
        if leads:
            checkpoints.restore_best(state)
        device = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        return Outcome(
            steps=state.step,
            best_step=state.best_step,
            validation_loss=state.best_loss,
            tokens=state.tokens,
            seconds=round(state.seconds, 2),
            parameters=self.parameters,
            device=device if self.processes == 1 else f"{self.processes} x {device}",
            precision="bf16" if self.bf16 else "fp32",
        )

    def batch(self, step: int) -> np.ndarray:
        """The pieces that `step` trains on, over all processes."""
        epoch, number = divmod(step, self.steps_an_epoch)
        if self._order[0] != epoch:
            self._order = epoch, np.random.default_rng([self.settings.seed, epoch]).permutation(self.pieces)
        return self._order[1][number * self.settings.batch_size :][: self.settings.batch_size]

    def step(self, step: int) -> Tensor:
        """Update the weights once, on the mean loss of the batch's tokens. Returns this process's part of that mean."""
        [seed] = np.random.SeedSequence([self.settings.seed, step, self.rank]).generate_state(1)
        seed_device(self.device, int(seed))
        batch = self.batch(step)
        share = self._share(batch)
        weight = 1 / int(scored_tokens(batch).sum())
        if not len(share):
            # Every process must join in the exchange of gradients, so one without work adds zeros.
            share, weight = batch[:1], 0.0
        groups = list(passes(share["length"] - 1, self.pass_tokens))
        total = torch.zeros((), device=self.device)
        for number, group in enumerate(groups, 1):
            with self.replica.no_sync() if self.processes > 1 and number < len(groups) else nullcontext():
                with self._autocast():
                    loss = self.replica(make_batch(self.train, share[group], self.device)) * weight
                (loss * self.processes).backward()  # DDP averages over processes, where a sum is wanted.
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(self.trained, self.settings.max_gradient_norm)
        for parameters in self.optimiser.param_groups:
            parameters["lr"] = parameters["peak_lr"] * self.schedule(step)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return total

    def validate(self) -> float:
        with self._autocast():
            total = self.model.score(self.validation, self._share(self.validation_pieces), self.pass_tokens).sum()
        mean = total / scored_tokens(self.validation_pieces).sum()
        return self._summed_loss(torch.tensor(mean, dtype=torch.float32, device=self.device))

    def _advance(self, state: State, stop: int, progress: Progress, detail: str) -> dict[str, float]:
        """Several steps in a row, since reading a loss makes the host wait for the GPU."""
        self.model.train()
        started, steps = time.perf_counter(), range(state.step, stop)
        losses, tokens = [], 0
        for step in steps:
            if step > state.step:
                progress("Training", step, self.steps, detail)
            losses.append(self.step(step))
            tokens += int((self.batch(step)["length"] - 1).sum())
        loss = self._summed_loss(torch.stack(losses).mean())
        seconds = time.perf_counter() - started
        state.step, state.tokens, state.seconds = stop, state.tokens + tokens, state.seconds + seconds
        rate = self.optimiser.param_groups[0]["lr"]
        return {"train/loss": loss, "train/learning_rate": rate, "train/tokens_per_second": tokens / seconds}

    def _summed_loss(self, part: Tensor) -> float:
        if self.processes > 1:
            distributed.all_reduce(part)
        if not math.isfinite(loss := part.item()):
            raise CorpusmillError(
                "The loss is no longer finite. Train into a new folder with a lower `learning_rate=`."
            )
        return loss

    def _share(self, pieces: np.ndarray) -> np.ndarray:
        """Dealt out in order of length, so that the processes finish together."""
        return pieces[np.argsort(-pieces["length"], kind="stable")[self.rank :: self.processes]]

    def schedule(self, step: int) -> float:
        """The share of the peak learning rate."""
        warmup = math.ceil(self.settings.warmup * self.steps)
        if step < warmup:
            return (step + 1) / warmup
        return 1.0 if self.settings.schedule == "constant" else (self.steps - step) / max(1, self.steps - warmup)

    def _autocast(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16) if self.bf16 else nullcontext()

    def _make_optimiser(self) -> torch.optim.Optimizer:
        settings = self.settings
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.model.named_parameters():
            if weight.requires_grad:
                rate = (name.startswith("context.") and settings.context_learning_rate) or settings.learning_rate
                groups.setdefault((rate, settings.weight_decay if weight.dim() > 1 else 0.0), []).append(weight)
        return torch.optim.AdamW(
            [{"params": weights, "peak_lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
            fused=True,
        )

    def _check_memory(self) -> None:
        """On a CPU, running out of memory gets the process killed without a word, so refuse what cannot fit."""
        weights = sum(weight.nbytes for weight in self.model.parameters())
        needed, available = weights + 3 * sum(weight.nbytes for weight in self.trained), total_memory(self.device)
        if needed > available:
            raise CorpusmillError(
                f"Training this model needs over {needed / 2**30:.1f} GiB of memory, and {self.device} has "
                f"{available / 2**30:.1f}. Choose a smaller `base=`, or a larger machine."
            )


def _describe(figures: dict[str, float], state: State) -> str:
    best = f", best validation loss {state.best_loss:.3f}" if state.best_step else ""
    return f"loss {figures['train/loss']:.3f}{best}, {figures['train/tokens_per_second']:,.0f} tokens/s"
