"""A model that writes poems, with the rules enforced or not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.poems.constrained_decoding import Constraint, Draft, Spellings, Vocabulary
from corpusmill.kinds.poems.lexicon import Lexicon
from corpusmill.kinds.poems.pairs import MOST_PASSAGE_LINES
from corpusmill.kinds.poems.prompts import rewriting_prompt, writing_prompt
from corpusmill.kinds.poems.prosody.forms import LUC_BAT, Form
from corpusmill.kinds.poems.prosody.lines import lines_of, plain_text, read_stanzas, words_in
from corpusmill.kinds.poems.prosody.syllables import analyse, well_formed
from corpusmill.kinds.poems.recipe import PoemModel, continuing_tokens, request_tokens
from corpusmill.progress import Progress, silent
from corpusmill.training.devices import explaining_memory
from corpusmill.training.model import LanguageModel
from corpusmill.training.sampling import Prompt, Sampling, sample_texts
from corpusmill.training.writer import MEMORY_REMEDY, Writer

# A penalty would fall on the prompt's keywords and on line breaks.
POEM_SAMPLING = Sampling(repetition_penalty=1, min_words=0)
PROSE_KEYWORDS = 4
_LEAST_LINES = 4
_ENOUGH_RHYMES = 8
_LONG_LINE = "\nnhững người xưa ấy bây giờ nơi nào"


class PoemRequest(NamedTuple):
    prompt: str
    form: Form | None = None  # Without one, constrained decoding writes lục bát.


@dataclass(frozen=True)
class WriteOptions:
    constrained: bool = True
    near_rhymes: bool = False
    lines: int | None = None  # By default the model ends the poem, after 4 to 16.
    sampling: Sampling = POEM_SAMPLING


@dataclass
class Poet:
    name: str
    model: LanguageModel
    lexicon: Lexicon
    record: ModelRecord | None = None
    notes: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, name: str | Path, device: str = "auto") -> "Poet":
        """A `vietnamese-poems` model, or any causal model that was trained elsewhere."""
        writer = Writer.load(name, device)
        if isinstance(writer.model, PoemModel):
            return cls(writer.name, writer.model, writer.model.lexicon, writer.record)
        if writer.record:
            raise CorpusmillError(f"{name} is a `{writer.record.recipe}` model. Train one with `vietnamese-poems`.")
        return cls(writer.name, writer.model, Lexicon())

    def write(
        self, requests: Sequence[PoemRequest], options: WriteOptions | None = None, progress: Progress = silent
    ) -> list[str]:
        """A poem for each, in lower case and with no punctuation."""
        options, tokenizer = options or WriteOptions(), self.model.tokenizer
        prompts = list(map(Prompt, request_tokens(tokenizer, [one.prompt for one in requests])))
        if (longest := max((len(one.tokens) for one in prompts), default=0)) > self.model.context_tokens:
            raise CorpusmillError(
                f"A prompt has {longest:,} tokens, and {self.name} reads {self.model.context_tokens:,}. Shorten it."
            )
        with explaining_memory(MEMORY_REMEDY):
            if options.constrained:
                return self._within_rules(requests, prompts, options, progress)
            return self._freely(prompts, options, progress)

    def rewriting(self, prose: str, form: Form) -> PoemRequest:
        """The request for a poem that says what `prose` says."""
        if not self.record or self.record.settings["rewrites"]:
            return PoemRequest(rewriting_prompt(form, prose), form)
        self.notes.add(f"{self.name} was not trained on poem-to-poem pairs, so it is given the prose's keywords.")
        keywords = self.keywords(prose)
        return PoemRequest(writing_prompt(form, "".join(keywords[:1]), keywords[1:]), form)

    def keywords(self, prose: str) -> list[str]:
        return self.lexicon.keywords(list(map(words_in, prose.replace(",", ".").split("."))), PROSE_KEYWORDS)

    def _within_rules(
        self, requests: Sequence[PoemRequest], prompts: list[Prompt], options: WriteOptions, progress: Progress
    ) -> list[str]:
        spellings, vocabulary = self._vocabulary([one.prompt for one in requests], options.near_rhymes)
        least, most = options.lines or _LEAST_LINES, options.lines or MOST_PASSAGE_LINES
        drafts = [Draft.blank(one.form or LUC_BAT, vocabulary, least, most) for one in requests]
        constraint = Constraint(drafts, spellings, self.model.tokenizer.eos_token_id)
        room = most * max(LUC_BAT.lengths) * spellings.longest + 1
        sampling = structs.replace(options.sampling, max_tokens=room, min_words=0, max_words=None)
        return list(
            map(constraint.poem, sample_texts(self.model, prompts, sampling, steer=constraint, progress=progress))
        )

    def _vocabulary(self, prompts: Sequence[str], near_rhymes: bool) -> tuple[Spellings, Vocabulary]:
        """The syllables of the training poems and of the prompts; or, if those give few rhymes, all that could be."""
        seen = set(map(analyse, self.lexicon.syllables))
        if seen:
            seen.update(word for prompt in prompts for word in words_in(prompt))
        for syllables, enough in ((seen & well_formed(), _ENOUGH_RHYMES), (well_formed(), 1)):
            spellings = Spellings(self.model.tokenizer, syllables)
            vocabulary = Vocabulary(spellings.syllables, near_rhymes)
            if vocabulary.rhyme_count >= enough:
                return spellings, vocabulary
            self.notes.add(
                f"{self.name} knows few syllables from training, so any that Vietnamese spelling allows may be used."
            )
        raise CorpusmillError(f"The tokenizer of {self.name} cannot spell Vietnamese. Use another model.")

    def _freely(self, prompts: list[Prompt], options: WriteOptions, progress: Progress) -> list[str]:
        most = options.lines or MOST_PASSAGE_LINES
        room = 2 * most * len(continuing_tokens(self.model.tokenizer, [_LONG_LINE])[0])
        sampling = structs.replace(options.sampling, max_tokens=options.sampling.max_tokens or room)
        poems = []
        for written in sample_texts(self.model, prompts, sampling, progress=progress):
            stanzas = read_stanzas(written.text)
            count = len(lines_of(stanzas))
            # As in the paper, a couplet that the limit on tokens cut off does not count against the model.
            keep = count if written.stopped or count < 3 else (count - 1) // 2 * 2
            for _ in range(count - min(keep, options.lines or keep)):
                stanzas[-1].pop()
                stanzas = list(filter(None, stanzas))
            poems.append(plain_text(stanzas))
        return poems
