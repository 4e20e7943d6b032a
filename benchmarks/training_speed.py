"""Our trainer beside transformers' Trainer, and batched ranking and generation beside one-at-a-time loops.

On a GPU, it measures every target with the 131M model. On a CPU, choose a size, and use one thread:

    OMP_NUM_THREADS=1 python -m benchmarks training_speed --data DIR --set steps=60 --set base=tiny --set only=training

`--set` also takes `release`, `recipe`, `articles` (to rank and to write), `words` (of an epoch) and any setting.
Both trainers start from the same weights and take the same batches in the same order, with the same optimiser,
schedule, clipping and precision. The first steps warm up, and are not timed. It needs `accelerate`.
"""

import copy
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
import transformers
from msgspec import structs
from torch.nn.utils.rnn import pad_sequence

from benchmarks.harness import Bench, Figure
from benchmarks.support.releases import news_release
from corpusmill.cli.options import settings_from
from corpusmill.config.model_record import ContextConfig
from corpusmill.progress import silent
from corpusmill.records import CATEGORIES
from corpusmill.training.data import Dataset, sample
from corpusmill.training.devices import pick_device
from corpusmill.training.evaluation.likelihood import rank_categories
from corpusmill.training.model import LanguageModel
from corpusmill.training.pseudo_attention import Context
from corpusmill.training.recipes import recipe_named
from corpusmill.training.release import Release
from corpusmill.training.sampling import Prompt, Sampling, sample_texts
from corpusmill.training.settings import TrainSettings
from corpusmill.training.trainer import Trainer

DEVICE = pick_device()
ON_GPU = DEVICE.type == "cuda"
WARMUP_STEPS = 20 if ON_GPU else 1
PAPER_WORDS = 14_756 * 200
GPU_BATCH = 96  # Examples. The paper's 12 are about 3,000 tokens, which leave most of an H100 idle.
OPTIONS = ("release", "recipe", "steps", "articles", "words", "only")


def clock() -> float:
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.process_time() if DEVICE.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter()


def seconds_for(work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


@dataclass
class Subject:
    stock: transformers.PreTrainedModel
    tokenizer: transformers.PreTrainedTokenizerBase
    train: Dataset
    validation: Dataset
    settings: TrainSettings

    def ours(
        self, network: transformers.PreTrainedModel | None = None, context: Context | None = None
    ) -> LanguageModel:
        return LanguageModel(copy.deepcopy(network or self.stock), self.tokenizer, context).place(DEVICE)

    def trainer(self, network: transformers.PreTrainedModel | None = None, **changes: object) -> Trainer:
        return Trainer(self.ours(network), self.train, self.validation, structs.replace(self.settings, **changes))

    def tokens(self, piece: np.void) -> torch.Tensor:
        return torch.tensor(self.train.tokens[piece["start"] :][: piece["length"]], dtype=torch.long)


def prepare(release: Release, recipe_name: str, given: dict) -> Subject:
    recipe = recipe_named(recipe_name)
    settings = recipe.resolve(recipe.settings(given), release)
    torch.manual_seed(0)
    model = recipe.build(release, settings, DEVICE, silent)
    train, validation = (recipe.dataset(release, split, model, settings) for split in ("train", "validation"))
    with tempfile.TemporaryDirectory() as folder:
        model.network.save_pretrained(folder)
        stock = copy.deepcopy(transformers.AutoModelForCausalLM.from_pretrained(folder))
    # The stock model is also fed each piece's last token, which must fit its context.
    settings = structs.replace(settings, context_tokens=min(settings.context_tokens, model.context_tokens - 1))
    return Subject(stock, model.tokenizer, train, validation, settings)


def our_seconds(trainer: Trainer) -> float:
    trainer.model.train()
    for step in range(WARMUP_STEPS):
        trainer.step(step)
    return seconds_for(lambda: [trainer.step(step) for step in range(WARMUP_STEPS, trainer.steps)])


def timed_pieces(trainer: Trainer) -> np.ndarray:
    return np.concatenate([trainer.batch(step) for step in range(WARMUP_STEPS, trainer.steps)])


def stock_run(
    subject: Subject,
    batches: list[np.ndarray],
    pad_to: int | None,
    schedule: list[float] | None = None,
    **arguments: object,
) -> tuple:
    """Real tokens a second, and the trained network. Each item of the dataset is a whole batch, to keep the order."""
    ends: list[float] = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *args: object, **kwargs: object) -> None:
            # Reading the clock waits for the GPU, so only the two readings that count are taken.
            ends.append(clock() if len(ends) + 1 in (WARMUP_STEPS, len(batches)) else math.nan)

    def collate(items: list[np.ndarray]) -> dict[str, torch.Tensor]:
        labels = pad_sequence([subject.tokens(piece) for piece in items[0]], batch_first=True, padding_value=-100)
        labels = torch.nn.functional.pad(labels, (0, pad_to - labels.shape[1] if pad_to else 0), value=-100)
        return {"input_ids": labels.clamp(min=0), "attention_mask": (labels >= 0).long(), "labels": labels}

    network = copy.deepcopy(subject.stock)
    with tempfile.TemporaryDirectory() as folder:
        options = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=1,
            train_sampling_strategy="sequential",
            remove_unused_columns=False,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=DEVICE.type == "cpu",
            **arguments,
        )
        options._n_gpu = min(options.n_gpu, 1)  # It would spread over every GPU, where ours takes one.
        stock = transformers.Trainer(network, options, collate, batches, callbacks=[Clock()])
        if schedule:
            stock.create_optimizer()
            stock.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(stock.optimizer, schedule.__getitem__)
        stock.remove_callback(transformers.PrinterCallback)
        stock.train()
    tokens = sum(int((batch["length"] - 1).sum()) for batch in batches[WARMUP_STEPS:])
    return tokens / (ends[-1] - ends[WARMUP_STEPS - 1]), stock.accelerator.unwrap_model(
        network, keep_fp32_wrapper=False
    )


def training(subject: Subject) -> Iterator[Figure]:
    trainer, settings = subject.trainer(), subject.settings
    batches = [trainer.batch(step) for step in range(trainer.steps)]
    tokens = (timed_pieces(trainer)["length"] - 1).sum()
    ours, our_loss, precision = tokens / our_seconds(trainer), trainer.validate(), trainer.precision
    schedule = [trainer.schedule(step) for step in range(trainer.steps + 1)]
    del trainer
    options = {"learning_rate": settings.learning_rate, "max_grad_norm": settings.max_gradient_norm}
    options |= {"bf16": precision == "bf16", "fp16": precision == "fp16"}
    stock, network = stock_run(subject, batches, None, schedule, **options)
    stock_loss = subject.trainer(network, compile=False).validate()
    del network
    yield Figure(
        f"Training in {precision}", ours, "tokens/s", stock, "Trainer with dynamic padding", at_least=2 * stock
    )
    yield Figure("Validation loss", our_loss, "", stock_loss, "Trainer")


def defaults(subject: Subject) -> Iterator[Figure]:
    """Trainer's default collator does not pad, so every example is padded to the context. Its default is fp32."""
    trainer = subject.trainer(max_steps=WARMUP_STEPS + max(1, subject.settings.max_steps // 5))
    batches = [trainer.batch(step) for step in range(trainer.steps)]
    ours = (timed_pieces(trainer)["length"] - 1).sum() / our_seconds(trainer)
    del trainer
    stock, _ = stock_run(subject, batches, subject.settings.context_tokens + 1)
    yield Figure("Training", ours, "tokens/s", stock, "Trainer with its defaults")


def peak_operations(dtype: torch.dtype, side: int) -> float:
    left, right = torch.randn(2, side, side, device=DEVICE, dtype=dtype)
    return max(20 * side**3 / seconds_for(lambda: [left @ right for _ in range(10)]) for _ in range(5))


def epoch(subject: Subject, words: int, tokens_a_word: float) -> Iterator[Figure]:
    """As many steps as hold `words` words, with the release repeated if it is smaller."""
    pieces = subject.train.pieces(subject.settings.context_tokens)
    batch_size = GPU_BATCH if ON_GPU else subject.settings.batch_size
    steps = math.ceil(words * tokens_a_word / (pieces["length"] - 1).mean() / batch_size)
    trainer = subject.trainer(max_steps=WARMUP_STEPS + steps, batch_size=batch_size)
    seconds, lengths, config = our_seconds(trainer), timed_pieces(trainer)["length"] - 1, trainer.model.config
    weights = trainer.parameters - config.max_position_embeddings * config.hidden_size
    # Six operations a weight a token, and causal attention over the real tokens alone.
    operations = (
        6.0 * weights * lengths.sum() + 6.0 * config.num_hidden_layers * config.hidden_size * (lengths**2).sum()
    )
    peak = peak_operations(trainer.dtype, side=8192 if ON_GPU else 512)
    # The targets are for an H100.
    yield Figure(
        f"An epoch of {words:,} words, {batch_size} examples a step", seconds, "s", at_most=30 if ON_GPU else None
    )
    yield Figure(
        f"Share of {peak / 1e12:.3g} TFLOP/s", operations / seconds / peak, "%", at_least=0.35 if ON_GPU else None
    )


def beside_loop(work: str, ours: float, loop: float) -> Figure:
    return Figure(work, ours, "s", loop, "one at a time", at_most=loop / 3)


@torch.no_grad()
def ranking(subject: Subject, articles: int) -> Iterator[Figure]:
    """The loop runs the stock model five times an article, without even the cost of a context.

    Ours drops an article once a false class beats the true one, so it is timed on labels that the model always ranks
    first, and on random ones.
    """
    config = subject.stock.config
    context = Context(ContextConfig(layers=config.n_layer, width=config.n_embd, heads=config.n_head, category=True))
    model, stock = subject.ours(context=context), copy.deepcopy(subject.stock).to(DEVICE).eval()
    model.context_tokens = subject.settings.context_tokens
    # Five classes, as the loop has, whatever the release has.
    data = replace(subject.train.subset(sample(len(subject.train.examples), articles)), classes=CATEGORIES)
    pieces = data.pieces(model.context_tokens, truncate=True)
    texts = [subject.tokens(piece)[None].to(DEVICE) for piece in pieces]
    losses = []
    for category in range(5):
        pieces["category"] = category
        losses.append(model.score(data, pieces))
    chance = np.random.default_rng(0).integers(5, size=len(data.categories))
    right = chance.copy()
    right[data.examples["row"]] = np.argmin(losses, 0)
    stock(texts[0])
    loop = seconds_for(
        lambda: [stock(text, labels=text, use_cache=False).loss.item() for text in texts for _ in range(5)]
    )
    length = np.mean([text.shape[1] for text in texts])
    products = 2 * (12 * config.n_layer * config.n_embd + config.vocab_size) * config.n_embd * 5 * length * len(texts)
    if not ON_GPU:
        yield Figure(
            "Ranking's matrix products alone, at peak speed", products / peak_operations(torch.float32, 512), "s"
        )
    for name, labels in {"always right": right, "at chance": chance}.items():
        ours = seconds_for(partial(rank_categories, model, replace(data, categories=labels), True, silent))
        yield beside_loop(f"Ranking {len(texts)} texts of {length:.0f} tokens, {name}", ours, loop)


def generation(subject: Subject, articles: int, new_tokens: int = 64) -> Iterator[Figure]:
    """Each prompt is an article's first 32 tokens. The loop is transformers' own cached `generate`."""
    model, stock = subject.ours(), copy.deepcopy(subject.stock).to(DEVICE).eval()
    pieces = subject.train.pieces(31, truncate=True)
    prompts = [subject.tokens(piece) for piece in pieces[sample(len(pieces), articles)]]
    sampling = Sampling(max_tokens=new_tokens, min_words=10**6)
    shared = {name: getattr(sampling, name) for name in ("temperature", "top_k", "top_p", "repetition_penalty")}
    one = partial(stock.generate, do_sample=True, min_new_tokens=new_tokens, max_new_tokens=new_tokens, **shared)
    one(prompts[0][None].to(DEVICE), min_new_tokens=2, max_new_tokens=2)
    ours = seconds_for(partial(sample_texts, model, [Prompt(prompt.tolist()) for prompt in prompts], sampling))
    loop = seconds_for(lambda: [one(prompt[None].to(DEVICE)) for prompt in prompts])
    yield beside_loop(f"Writing {len(prompts)} x {new_tokens} tokens", ours, loop)


def run(bench: Bench) -> Iterator[Figure]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    release, recipe = Release(news_release(bench, "ro")), bench.options.get("recipe", "romanian-scratch")
    # A run of the paper's length compiles by default. These short ones must be told to.
    given = {"max_steps": WARMUP_STEPS + bench.count("steps", 300, 1), "compile": ON_GPU, "validation_examples": 200}
    given |= {"condition_on": "none"} if recipe == "filipino-psa" else {}
    given |= {"base": "tiny", "context_tokens": 40} if bench.toy else {}
    given |= settings_from([f"{name}={value}" for name, value in bench.options.items() if name not in OPTIONS])
    subject, articles = prepare(release, recipe, given), bench.count("articles", 128, 2)
    words = sum(len(body.split()) for body in release.column("train", "body"))
    parts = {
        "training": training,
        "defaults": defaults,
        "epoch": partial(
            epoch, words=bench.count("words", PAPER_WORDS, 100), tokens_a_word=len(subject.train.tokens) / words
        ),
        "ranking": partial(ranking, articles=articles),
        "generation": partial(generation, articles=articles, new_tokens=bench.size(64, 4)),
    }
    for name in bench.options.get("only", ",".join(parts)).split(","):
        yield from parts[name](subject)
