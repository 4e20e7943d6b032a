"""The training loop."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from corpusmill.config.model_record import Outcome
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.training import schedule
from corpusmill.training.checkpoints import Checkpoints, Logs, State
from corpusmill.training.data import Dataset, passes, sample, scored_tokens
from corpusmill.training.devices import compiling_pays, seed_device, total_memory, working_dtype
from corpusmill.training.model import LanguageModel, make_batch
from corpusmill.training.optimisers import adamw
from corpusmill.training.recipes.sizing import usual_speed
from corpusmill.training.settings import TrainSettings

_STEPS_A_REPORT = 10
_FEWEST_STEPS_A_VALIDATION = 20
_FEWEST_VALIDATED = 32
_VALIDATED_A_TOKEN = 0.3  # Scoring costs a third of training, so a validation takes a tenth of the run at most.
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Trainer:
    def __init__(
        self,
        model: LanguageModel,
        train: Dataset,
        validation: Dataset,
        settings: TrainSettings,
        optimisers: Sequence[torch.optim.Optimizer] = (),
    ) -> None:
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
        self.steps = schedule.first_plan(settings, self.steps_an_epoch)
        self._order = -1, self.pieces

        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.trained = [weight for weight in model.parameters() if weight.requires_grad]
        self._check_memory()
        self.optimisers = optimisers or [adamw(model, settings)]
        self.pass_tokens = settings.pass_tokens or model.pass_tokens(training=True)
        self.dtype = _DTYPES.get(settings.precision) or working_dtype(
            self.device, self.parameters, model.config.model_type
        )
        # fp16 would round small gradients to zero, so the loss is scaled up, as far as nothing overflows.
        self.scaler = torch.amp.GradScaler(self.device.type, init_scale=2**14, enabled=self.dtype == torch.float16)
        tokens = _planned_tokens(model, self.pieces, settings)
        pays = not model.is_quantised and compiling_pays(self.device, self.parameters, tokens)
        if pays if settings.compile is None else settings.compile:
            # A graph that fails to compile runs as it is.
            torch._dynamo.config.suppress_errors = True
            # Split into DDP's buckets, a graph with changing shapes compiles many times over.
            torch._dynamo.config.optimize_ddp = False
            model.compile_passes()
        self.replica: Any = model
        if self.processes > 1:
            self.replica = DistributedDataParallel(model, broadcast_buffers=False)

    def run(self, out: Path, progress: Progress, started: float | None = None) -> Outcome:
        """Train from the checkpoint in `out`, if any. The first process ends with the best weights in its model.

        A budget in minutes counts from `started`, by `schedule.now`. A resumed run has what its checkpoint had left.
        """
        checkpoints = Checkpoints(out, self.model, self.optimisers, self.scaler)
        state = checkpoints.resume(self.train.key)
        self.steps = state.steps or self.steps
        deadline = self._deadline()
        if deadline and started is not None and not state.step:
            # However long the preparation took, half of the budget is left to train in.
            state.elapsed = min(schedule.now() - started, deadline.seconds / 2)
        origin, first_step = schedule.now() - state.elapsed, state.step
        validate_every = self.settings.validate_every or max(self.steps_an_epoch, _FEWEST_STEPS_A_VALIDATION)
        leads = self.rank == 0
        progress = progress if leads else silent
        saved_at, detail = time.monotonic(), ""
        logs = Logs(out, state.step + 1) if leads else None
        while state.step < self.steps:
            stop = min(self.steps, *((state.step // n + 1) * n for n in (_STEPS_A_REPORT, validate_every)))
            if deadline and (state.step < first_step + 2 or deadline.pace > deadline.seconds / 500):
                stop = state.step + 1
            figures = self._advance(state, stop, progress, detail)
            if deadline:
                state.elapsed = self._agreed(schedule.now() - origin)
                self.steps = state.steps = deadline.plan(state.step, self.steps, state.elapsed)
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
            precision=self.precision,
        )

    @property
    def precision(self) -> str:
        return next(name for name, dtype in _DTYPES.items() if dtype == self.dtype)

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
                # DDP averages over processes, where a sum is wanted.
                self.scaler.scale(loss * self.processes).backward()
            total += loss.detach()
        self._update(self.schedule(step))
        return total

    def validate(self) -> float:
        with self._autocast():
            total = self.model.score(self.validation, self._share(self.validation_pieces), self.pass_tokens).sum()
        mean = total / scored_tokens(self.validation_pieces).sum()
        return self._summed_loss(torch.tensor(mean, dtype=torch.float32, device=self.device))

    def _update(self, rate_share: float) -> None:
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.trained, self.settings.max_gradient_norm)
        # Clipping spreads an overflow to every gradient, so all the optimisers skip the step, or none does.
        overflowed = self.scaler.is_enabled() and not norm.isfinite()
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_share
            if not overflowed:
                optimiser.step()
            optimiser.zero_grad()
        self.scaler.update()

    def _deadline(self) -> schedule.Deadline | None:
        if not self.settings.minutes:
            return None
        tokens_a_step = self.pieces["length"].sum() / self.steps_an_epoch
        return schedule.Deadline(self.settings, self.validation_pieces["length"].sum() / 3 / tokens_a_step)

    def _agreed(self, seconds: float) -> float:
        """The first process's, so that all of them plan the same steps."""
        if self.processes == 1:
            return seconds
        shared = torch.tensor(seconds, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return shared.item()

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
        rate = self.optimisers[0].param_groups[0]["lr"]
        return {"train/loss": loss, "train/learning_rate": rate, "train/tokens_per_second": tokens / seconds}

    def _summed_loss(self, part: Tensor) -> float:
        if self.processes > 1:
            distributed.all_reduce(part)
        if not math.isfinite(loss := part.item()):
            remedy = "Train into a new folder with a lower `learning_rate=`."
            if self.dtype == torch.float16:
                remedy = 'This model may overflow in fp16, so run again with `settings={"precision": "fp32"}`.'
            raise CorpusmillError(f"The loss is no longer finite. {remedy}")
        return loss

    def _share(self, pieces: np.ndarray) -> np.ndarray:
        """Dealt out in order of length, so that the processes finish together."""
        return pieces[np.argsort(-pieces["length"], kind="stable")[self.rank :: self.processes]]

    def schedule(self, step: int) -> float:
        """The share of the peak learning rate."""
        return schedule.rate_share(self.settings, step, self.steps)

    def _autocast(self) -> Any:
        return nullcontext() if self.dtype == torch.float32 else torch.autocast(self.device.type, self.dtype)

    def _check_memory(self) -> None:
        """On a CPU, running out of memory gets the process killed without a word, so refuse what cannot fit."""
        needed, available = self.model.held_bytes(training=True), total_memory(self.device)
        if needed > available:
            raise CorpusmillError(
                f"Training this model needs over {needed / 2**30:.1f} GiB of memory, and {self.device} has "
                f"{available / 2**30:.1f}. Choose a smaller `base=`, or a larger machine."
            )


def affordable_validation(model: LanguageModel, train: Dataset, validation: Dataset, settings: TrainSettings) -> int:
    """A number of validation examples. The usual sample would take many times as long as a short run."""
    pieces = train.pieces(min(settings.context_tokens, model.context_tokens), truncate=settings.truncate)
    tokens = _VALIDATED_A_TOKEN * _planned_tokens(model, pieces, settings)
    return int(np.clip(tokens / validation.examples["length"].mean(), _FEWEST_VALIDATED, settings.validation_examples))


def _planned_tokens(model: LanguageModel, pieces: np.ndarray, settings: TrainSettings) -> float:
    steps_an_epoch = max(1, math.ceil(len(pieces) / settings.batch_size))
    tokens = pieces["length"].sum() * schedule.first_plan(settings, steps_an_epoch) / steps_an_epoch
    if not settings.minutes:
        return tokens
    parameters = sum(weight.numel() for weight in model.parameters())
    by_the_clock = 60 * settings.minutes * usual_speed(model.device) / (6 * parameters)
    return min(by_the_clock, tokens) if settings.max_steps else by_the_clock


def _describe(figures: dict[str, float], state: State) -> str:
    best = f", best validation loss {state.best_loss:.3f}" if state.best_step else ""
    return f"loss {figures['train/loss']:.3f}{best}, {figures['train/tokens_per_second']:,.0f} tokens/s"
