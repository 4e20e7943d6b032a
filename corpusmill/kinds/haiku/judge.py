"""What the language model is asked: for scenarios, keywords, scores and choices."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeVar

from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku import replies
from corpusmill.kinds.haiku.prompts import Prompts, quoted
from corpusmill.kinds.haiku.prosody.text import MAX_CHARACTERS, tidy
from corpusmill.kinds.haiku.replies import KEYWORDS, SCENARIOS, Scenario, Scores
from corpusmill.training.llm import Llm, LlmSettings, Question, Reply, Request, Usage
from corpusmill.training.progress import Progress, silent

T = TypeVar("T")

# Stand-ins of a usual length, for a dry run.
_ANY_SCENARIO, _ANY_SCORES = Scenario("場" * 8, "景" * 45), Scores(2, 2, 2)


def open_llm(settings: LlmSettings, *, dry_run: bool = False) -> Llm:
    """A dry run needs no model. With one, it knows what is in the cache."""
    return Llm(settings, _NoModel() if dry_run and not settings.model else None)


class _NoModel:
    identity = None

    def run(self, requests: Sequence[Request], on_reply: Callable[[int, Reply], None]) -> None:
        raise AssertionError("A dry run sends nothing.")


class Judge:
    """One model on one theme. In a dry run nothing is sent: `estimates` adds up what would be, by stage."""

    def __init__(
        self, llm: Llm, theme: str, prompts: Prompts, *, dry_run: bool = False, progress: Progress = silent
    ) -> None:
        self.theme = tidy(theme)
        if not 0 < len(self.theme) <= MAX_CHARACTERS:
            raise CorpusmillError(f"Give a theme of 1 to {MAX_CHARACTERS} characters, such as 車のある暮らし.")
        self.llm, self.dry_run, self.progress, self._prompts = llm, dry_run, progress, prompts
        self.estimates: dict[str, Usage] = defaultdict(Usage)
        self._scores: dict[str, Scores] = {}

    @cached_property
    def scenarios(self) -> list[Scenario]:
        question = self._question(self._prompts.fill("scenarios", theme=self.theme), replies.parse_scenarios, 2000)
        return self._ask("scenarios", [question], [_ANY_SCENARIO] * SCENARIOS)[0]

    @cached_property
    def keywords(self) -> list[str]:
        """Empty strings in a dry run that does not know them yet."""
        prompt = self._prompts.fill("keywords", theme=self.theme, scenarios=self._listed_scenarios())
        return self._ask("keywords", [self._question(prompt, replies.parse_keywords, 200)], [""] * KEYWORDS)[0]

    def score(self, texts: Sequence[str]) -> list[Scores]:
        """Each haiku has a call of its own, so that no other can sway its scores. They hold for any theme."""
        new = [text for text in texts if text not in self._scores]
        shared = {name: self._prompts.fill(name) for name in ("items", "examples")}
        prompts = {text: self._prompts.fill("score", haiku=quoted(text), **shared) for text in new}
        questions = [self._question(prompts[text], replies.parse_scores, 500, about=text) for text in new]
        self._scores.update(zip(new, self._ask("scores", questions, _ANY_SCORES), strict=True))
        return [self._scores[text] for text in texts]

    def choose(self, groups: list[list[str]], count: int, *, scenarios: bool, scores: bool) -> list[list[int]]:
        """The places of the `count` best in each group."""
        fill, notes = self._prompts.fill, {"scenarios": "", "scores": ""}
        if scenarios:
            notes["scenarios"] = f"\n{fill('select_scenarios', scenarios=self._listed_scenarios())}\n"
        if scores:
            self.score([text for group in groups for text in group])
            notes["scores"] = f"\n{fill('select_scores', items=fill('items'))}\n"
        questions = []
        for group in groups:
            lines = (
                f"{number}. {quoted(text)}" + (f" {self._scores[text]}" if scores else "")
                for number, text in enumerate(group, 1)
            )
            prompt = fill("select", theme=self.theme, count=count, candidates="\n".join(lines), **notes)
            parse = partial(replies.parse_choice, count=count, among=len(group))
            questions.append(self._question(prompt, parse, 100, about="\n".join(group)))
        return self._ask("selection", questions, list(range(count)))

    def _listed_scenarios(self) -> str:
        return "\n".join(f"- {name}: {description}" for name, description in self.scenarios)

    def _question(self, prompt: str, parse: Callable[[str], T], max_tokens: int, about: str = "") -> Question[T]:
        messages = [{"role": "system", "content": self._prompts.fill("system")}, {"role": "user", "content": prompt}]
        return Question(messages, parse, max_tokens, about=about, correction=self._prompts.fill("correction"))

    def _ask(self, stage: str, questions: list[Question[T]], stand_in: T) -> list[T]:
        if self.dry_run and questions:
            estimate, total = self.llm.estimate(questions), self.estimates[stage]
            for name in Usage.__struct_fields__:
                setattr(total, name, getattr(total, name) + getattr(estimate, name))
            if estimate.calls:
                return [stand_in] * len(questions)
        return self.llm.ask(questions, self.progress, stage.capitalize())
