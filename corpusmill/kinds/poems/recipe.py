"""Huynh and Le Bao, "Vietnamese Poem Generation & The Prospect Of Cross-Language Poem-To-Poem Translation"."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
import torch
from msgspec import Meta, structs

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems.lexicon import Lexicon, lexicon_of
from corpusmill.kinds.poems.pairs import COLUMNS, PairsFile
from corpusmill.kinds.poems.prompts import writing_prompt
from corpusmill.kinds.poems.sound_embeddings import merge_sounds, share_sounds
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.data import Dataset, Example
from corpusmill.training.devices import pick_device
from corpusmill.training.model import LanguageModel
from corpusmill.training.pretrained import (
    TINY_SHAPE,
    TINY_VOCABULARY,
    decode_tokens,
    encode_texts,
    load_adapter,
    needs_8_bits,
    new_adapter,
    new_gpt2,
    start_token,
    supports_8_bits,
    train_tokenizer,
)
from corpusmill.training.recipes.base import Recipe
from corpusmill.training.recipes.new_network import HEAD_WIDTH, NewModel, new_qwen3
from corpusmill.training.recipes.pretrain import NO_BASE, Pretrain, PretrainSettings
from corpusmill.training.recipes.sizing import Text, choose_settings
from corpusmill.training.release import Release, Row
from corpusmill.training.sentencepiece_bpe import train_bpe
from corpusmill.training.settings import TINY, Count, Rate, Share, TrainSettings

LEXICON_FILE = "lexicon.json"
BASES = {"paper": "bigscience/bloom-7b1"}
_FROM_SCRATCH = (TINY, NO_BASE)
_VOCABULARY = 6144  # Nearly every syllable is then one token, so the model can count the words of a line.
_CUE = "\nBài thơ:"
_ABOUT_A_TOKEN = re.compile(r"\w+|[^\w ]")
_PROBE = "\nnhững người\nở quê"


class PoemSettings(TrainSettings, kw_only=True):
    # The model that gets a LoRA adapter; "paper" is the paper's BLOOM 7B. "none" makes a new model as the recipe
    # `pretrain` does, which is the best choice on a CPU. "tiny" makes a very small GPT-2, for trials.
    base: str = "Qwen/Qwen3-1.7B-Base"
    batch_size: Count = 16
    learning_rate: Rate = 2e-4
    lora_rank: Count = 16  # The rank of the adapter's matrices.
    lora_dropout: Share = 0.05  # The dropout on the adapter's input.
    eight_bits: bool | None = None  # Hold the base in 8 bits. By default, only where it would not fit otherwise.
    pairs: str | None = None  # A file from `poem pairs`. Without one, prompts are made offline.
    layers: Count = 2  # The layers of a new model. By default the recipe chooses, by the poems and the budget.
    # The width of a new model, a multiple of 64. By default the recipe chooses.
    width: Annotated[int, Meta(ge=HEAD_WIDTH, multiple_of=HEAD_WIDTH)] = 128
    vocabulary: Annotated[int, Meta(ge=320)] = _VOCABULARY  # The most tokens that a new model's tokenizer has.
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # The dropout of a new model. By default the recipe chooses.
    pairs_hash: str = ""  # The hash of the file of pairs, which the recipe fills in.
    rewrites: bool = False  # Whether that file has poem-to-poem pairs, which the recipe fills in.


def request_tokens(tokenizer: Any, prompts: Sequence[str]) -> list[list[int]]:
    """What comes before each poem."""
    return [[start_token(tokenizer), *tokens] for tokens in encode_texts(tokenizer, [one + _CUE for one in prompts])]


def continuing_tokens(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Each text's tokens where it follows a word. At the start of a text, SentencePiece would add a space."""
    [word] = encode_texts(tokenizer, ["a"])
    return [tokens[len(word) :] for tokens in encode_texts(tokenizer, [f"a{text}" for text in texts])]


class PoemModel(LanguageModel):
    """Its folder holds the lexicon of its training poems too."""

    def __init__(self, network: Any, tokenizer: Any, lexicon: Lexicon) -> None:
        super().__init__(network, tokenizer)
        self.lexicon = lexicon

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / LEXICON_FILE).write_bytes(msgspec.json.encode(self.lexicon))


class _NewPoemModel(PoemModel, NewModel):
    def save(self, folder: Path) -> None:
        merge_sounds(self.network)
        super().save(folder)


class VietnamesePoems(Recipe[PoemSettings]):
    """The start token, the request and a cue, which bear no loss; then the poem and the end token."""

    settings_type = PoemSettings
    tiny_defaults: ClassVar[dict[str, Any]] = Recipe.tiny_defaults | {"context_tokens": 384}
    named_bases = (*_FROM_SCRATCH, *BASES)
    columns = ("body", "genre")
    optional_columns = ("id", "title")
    example_settings = ("pairs_hash",)
    # For `examples`, which needs more than its rows: the release being tokenised, and its prompts once they are read.
    _release: Release
    _prompts: PairsFile | None

    def choose(self, given: Mapping[str, Any], release: Release, device: torch.device) -> dict[str, Any]:
        if (settings := self.settings(given)).base != NO_BASE:
            return {}
        texts = _training_texts(release, PairsFile(settings.pairs))
        lengths = np.array([len(_ABOUT_A_TOKEN.findall(text)) + 2 for text in texts] or [2])
        usual = PretrainSettings()
        sized = choose_settings(
            {"vocabulary": _VOCABULARY, "context_tokens": settings.context_tokens, **given},
            Text(lengths, len(lengths)),
            device,
        )
        return sized | {"schedule": usual.schedule, "warmup": usual.warmup}

    def optimisers(self, model: LanguageModel, settings: PoemSettings) -> list[torch.optim.Optimizer]:
        recipe: Recipe[Any] = Pretrain() if settings.base == NO_BASE else super()  # type: ignore[assignment]
        return recipe.optimisers(model, settings)

    def resolve(self, settings: PoemSettings, release: Release) -> PoemSettings:
        base, prompts = BASES.get(settings.base, settings.base), PairsFile(settings.pairs)
        tasks = prompts.tasks_for(release.column("train", "id"))
        eight_bits = False
        if base not in _FROM_SCRATCH:
            asked = settings.eight_bits
            eight_bits = needs_8_bits(base, pick_device(settings.device)) if asked is None else asked
        return structs.replace(
            settings,
            base=base,
            eight_bits=eight_bits,
            pairs=settings.pairs and str(Path(settings.pairs).expanduser().resolve()),
            pairs_hash=prompts.hash,
            rewrites="poem-to-poem" in tasks,
        )

    def build(self, release: Release, settings: PoemSettings, device: torch.device, progress: Progress) -> PoemModel:
        texts, key = _training_texts(release, _prompts_of(settings)), (release.hash, "poems", settings.pairs_hash)
        if settings.base == NO_BASE:
            tokenizer = train_bpe(texts, key, settings.vocabulary)
            tokens = self.tokenised(release, "train", tokenizer, settings, progress).tokens
            shape = settings.layers, settings.width, settings.context_tokens
            model = _NewPoemModel(
                new_qwen3(tokenizer, tokens, *shape, settings.dropout), tokenizer, lexicon_of(release)
            )
            share_sounds(model.network, tokenizer)
            return model
        if settings.base == TINY:
            tokenizer = train_tokenizer(texts, key, TINY_VOCABULARY)
            network = new_gpt2(tokenizer, settings.context_tokens, **TINY_SHAPE)
        else:
            eight_bits = bool(settings.eight_bits)
            network, tokenizer = new_adapter(
                settings.base, device, eight_bits, settings.lora_rank, settings.lora_dropout, settings.precision
            )
            if not decode_tokens(tokenizer, encode_texts(tokenizer, [f"a{_PROBE}"])[0]).endswith(_PROBE):
                raise CorpusmillError(
                    f"The tokenizer of {settings.base} loses Vietnamese letters or line breaks. Choose another `base=`."
                )
        return PoemModel(network, tokenizer, lexicon_of(release))

    def load(self, folder: str | Path, device: torch.device) -> PoemModel:
        folder, record = Path(folder), ModelRecord.find(Path(folder))
        assert record
        try:
            lexicon = msgspec.json.decode((folder / LEXICON_FILE).read_bytes(), type=Lexicon)
        except (OSError, msgspec.DecodeError) as error:
            raise CorpusmillError(f"Cannot read {folder / LEXICON_FILE}. Copy the model's folder again.") from error
        if record.settings["base"] in _FROM_SCRATCH:
            plain = LanguageModel.load(folder)
            model = PoemModel(plain.network, plain.tokenizer, lexicon)
        else:
            eight_bits = record.settings["eight_bits"] and supports_8_bits(device)
            model = PoemModel(*load_adapter(folder, device, eight_bits), lexicon)
        model.place(device)
        return model

    def openings(self, rows: list[Row], tokenizer: Any) -> list[list[int]]:
        """For `generate`, which enforces no form: a title is the topic, and a body the poem's first words."""
        requests = request_tokens(tokenizer, [writing_prompt(None, row["title"] or "", ()) for row in rows])
        starts = continuing_tokens(tokenizer, [f"\n{row['body'].lower()}" for row in rows])
        return [request + start for request, start in zip(requests, starts, strict=True)]

    def tokenised(
        self, release: Release, split: Split, tokenizer: Any, settings: PoemSettings, progress: Progress = silent
    ) -> Dataset:
        self._release, self._prompts = release, None
        return super().tokenised(release, split, tokenizer, settings, progress)

    def examples(self, rows: list[Row], tokenizer: Any, settings: PoemSettings) -> list[list[Example]]:
        self._prompts = self._prompts or _prompts_of(settings)
        by_row = [self._prompts.pairs(row, lexicon_of(self._release)) for row in rows]
        pairs = [pair for pairs in by_row for pair in pairs]
        requests = request_tokens(tokenizer, [pair.prompt for pair in pairs])
        poems = continuing_tokens(tokenizer, [f"\n{pair.poem}" for pair in pairs])
        examples = (
            Example([*request, *poem, tokenizer.eos_token_id], len(pair.poem.encode()), unscored=len(request))
            for pair, request, poem in zip(pairs, requests, poems, strict=True)
        )
        return [[next(examples) for _ in pairs] for pairs in by_row]


def _training_texts(release: Release, prompts: PairsFile) -> Iterator[str]:
    lexicon = lexicon_of(release)
    for rows in release.rows("train", COLUMNS):
        yield from (f"{pair.prompt}{_CUE}\n{pair.poem}" for row in rows for pair in prompts.pairs(row, lexicon))


def _prompts_of(settings: PoemSettings) -> PairsFile:
    prompts = PairsFile(settings.pairs)
    if prompts.hash != settings.pairs_hash:
        raise CorpusmillError(
            f"{settings.pairs} has changed since training began. Restore it, or train into a new folder."
        )
    return prompts
