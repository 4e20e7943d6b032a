"""The `[airflow]` section of the settings, and the corpora and outlets that the DAGs are built from."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from croniter import croniter
from msgspec import Meta, Struct, structs

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.outlets import Outlet, check_languages, load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.registry import DEFAULT_KIND, find_kind, kinds
from corpusmill.training.recipes import check_recipe_name, recipe_named
from corpusmill.training.settings import TINY

Product = Literal["dataset", "model"]
Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]
PositiveAmount = Annotated[float, Meta(gt=0, le=1e6)]
Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,59}\Z")]
# The Hub's own rule for NAME or OWNER/NAME.
_REPO_PART = r"[A-Za-z0-9_]([A-Za-z0-9_.-]{0,94}[A-Za-z0-9_])?"
REPO_PATTERN = rf"^(?!.*(--|\.\.|\.git$))({_REPO_PART}/)?{_REPO_PART}$"

# Each names a pool, and the Celery queue of the tasks in it.
CRAWL, GPU = "crawl", "gpu"


def default_corpora() -> dict[str, dict[str, Any]]:
    """Those that the kinds declare. Each gets its release, training and publishing DAGs."""
    return {name: {"kind": kind.name, **own} for kind in kinds().values() for name, own in kind.corpora.items()}


def airflow_folder(home: Home) -> Path:
    """That of `corpusmill airflow`, and of the containers."""
    return home.root / "airflow"


def logs_folder(home: Home) -> Path:
    return airflow_folder(home) / "logs"


class CorpusSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """One kind of document in one language, and what becomes of it."""

    name: Name  # This is the NAME in `[airflow.corpora.NAME]`.
    language: str  # This is the code of the documents' language, which the built-in corpora already have.
    kind: str = DEFAULT_KIND  # This is the kind of document, such as `news`, `poem` or `haiku`.
    enabled: bool = True  # If this is false, the corpus has no DAGs.
    release: Name | None = None  # The releases get this name, which by default is `auto-NAME`.
    growth: Count = 500  # A release is due after this many new documents.
    interval_hours: Amount = 168  # At least this many hours pass between two automatic releases.
    # This recipe trains each model instead of the [default one](airflow.md#settings), and `""` turns training off.
    recipe: str = ""
    training: dict[str, Any] = {}  # These [training settings](#training-settings) are given to the recipe.
    # These metrics are measured on the test split, and do not affect which model is promoted.
    metrics: tuple[str, ...] = ("perplexity",)
    # `clean_up` keeps this many of the newest models and those still in use, or by default all models.
    keep_models: Count | None = None
    # The approval form suggests this Hub repository for a release, or by default NAME in your account.
    dataset_repo: str = ""
    # The approval form suggests this Hub repository for a model, or by default NAME in your account.
    model_repo: str = ""
    classifier: bool = False  # If this is true, each release trains a classifier, which then labels the corpus.
    classifier_settings: dict[str, Any] = {}  # These settings are given to `train classifier`.

    def __post_init__(self) -> None:
        for name, repo in {"dataset_repo": self.dataset_repo, "model_repo": self.model_repo}.items():
            if repo and not re.search(REPO_PATTERN, repo):
                raise ValueError(f'`{name}` must be OWNER/NAME, such as "my-lab/news-ro", not {repo!r}')

    def place_of(self, table: str) -> str:
        return f"in `{table}` under [airflow.corpora.{self.name}]"

    @property
    def release_name(self) -> str:
        """By default a series of its own, apart from the releases that people make by hand."""
        return self.release or f"auto-{self.name}"

    def repo(self, product: Product) -> str:
        """What the approval form proposes."""
        return (self.dataset_repo if product == "dataset" else self.model_repo) or re.sub("-+", "-", self.name).rstrip(
            "-"
        )

    def job(self, verb: str) -> str:
        """The id of a DAG or a task."""
        return f"{verb}_{self.name.replace('-', '_')}"


class AirflowSettings(Struct, frozen=True, forbid_unknown_fields=True):
    outlets: tuple[str, ...] | None = None  # Only these outlets are crawled, or by default all outlets.
    # Crawls start on this cron schedule, in UTC, or with `""` only when you trigger them.
    crawl_schedule: str = "0 */6 * * *"
    # This many outlets are crawled at once, and a change needs a restart or another `--install`.
    crawl_slots: Count = 6
    crawl_timeout_hours: PositiveAmount = 12  # One attempt to crawl an outlet is stopped after this many hours.
    # A failed task is retried this many times, unless the cause is a mistake that you must correct.
    retries: Annotated[int, Meta(ge=0)] = 2
    retry_seconds: Amount = 120  # A failed task waits this many seconds before it is retried.
    catch_up_minutes: PositiveAmount = 60  # The DAG `catch_up` waits this many minutes between runs.
    # A file in the drop folder is imported when it has not changed for this many seconds, or 40 times as
    # long if it may end in the middle of a row.
    drop_quiet_seconds: Amount = 15
    keep_logs_days: PositiveAmount = 30  # `clean_up` deletes logs in the data folder after this many days.
    hub_connection: str = "huggingface"  # The Hub token is the password of the Airflow connection with this name.
    corpora: dict[str, dict[str, Any]] = {}  # Each corpus has its own section, `[airflow.corpora.NAME]`.

    def __post_init__(self) -> None:
        if self.crawl_schedule and not croniter.is_valid(self.crawl_schedule):
            raise ValueError(f'`crawl_schedule` must be a cron line such as "0 3 * * *", not {self.crawl_schedule!r}')


@dataclass(frozen=True)
class Pipeline:
    home: Home
    settings: Settings
    options: AirflowSettings
    outlets: dict[str, list[Outlet]]  # By language.
    corpora: list[CorpusSettings]

    @classmethod
    def load(cls, home: Home | None = None) -> "Pipeline":
        home = home or Home.find()
        settings = Settings.load(home)
        options = settings.section("airflow", AirflowSettings)
        languages = load_languages(settings)
        outlets = _scheduled_outlets(settings, options, languages)
        return cls(home, settings, options, outlets, _corpora(settings, options, languages, list(outlets)))


def _scheduled_outlets(
    settings: Settings, options: AirflowSettings, languages: dict[str, Language]
) -> dict[str, list[Outlet]]:
    known = load_outlets(settings)
    check_languages(known.values(), languages, settings)
    by_language: dict[str, list[Outlet]] = {}
    for name in dict.fromkeys(known if options.outlets is None else options.outlets):
        if name not in known:
            raise CorpusmillError(
                f"{settings.origin}, [airflow]: there is no outlet `{name}`. See `corpusmill outlets list`."
            )
        if not (language := known[name].language):
            raise CorpusmillError(
                f"{settings.origin}, [outlets.{name}]: a scheduled outlet needs a `language`. "
                "Give it one, or list the outlets to schedule as `outlets` under [airflow]."
            )
        by_language.setdefault(language, []).append(known[name])
    return by_language


def _corpora(
    settings: Settings, options: AirflowSettings, languages: dict[str, Language], crawled_languages: list[str]
) -> list[CorpusSettings]:
    built_in = {f"{DEFAULT_KIND}-{code}": {"language": code} for code in crawled_languages} | default_corpora()
    own = Settings({"airflow.corpora": options.corpora}, settings.origin)
    corpora = [c for c in own.registry("airflow.corpora", built_in, CorpusSettings, key="name").values() if c.enabled]
    corpora = [c if "recipe" in options.corpora.get(c.name, {}) else _with_usual_recipe(c) for c in corpora]
    taken: dict[str, str] = {}
    for corpus in corpora:
        find_kind(corpus.kind)
        find_language(corpus.language, languages)
        if corpus.recipe:
            check_recipe_name(corpus.recipe)
        for name in (f"the DAG {corpus.job('release')}", f"the release {corpus.release_name}"):
            if (other := taken.setdefault(name, corpus.name)) != corpus.name:
                raise CorpusmillError(
                    f"{settings.origin}: the corpora `{other}` and `{corpus.name}` would share {name}. Rename one."
                )
    return corpora


def _with_usual_recipe(corpus: CorpusSettings) -> CorpusSettings:
    """`pretrain` suits any language and any machine, and needs no download."""
    if corpus.recipe or corpus.kind != DEFAULT_KIND:
        return corpus
    return structs.replace(
        corpus, recipe="pretrain" if corpus.training.get("base") in (None, "none", TINY) else "adapt"
    )


def check_training(pipeline: Pipeline) -> None:
    """Find a mistake in a `training` table at the start, and not a week later at the corpus's first release.

    A recipe imports torch, so it is asked in a process that then ends, and never while the DAGs are parsed.
    """
    if corpora := [corpus for corpus in pipeline.corpora if corpus.recipe and corpus.training]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_check_recipe_settings, corpora, pipeline.settings.origin).result()


def _check_recipe_settings(corpora: list[CorpusSettings], origin: str) -> None:
    for corpus in corpora:
        try:
            recipe_named(corpus.recipe).settings(corpus.training)
        except CorpusmillError as error:
            raise CorpusmillError(f"{origin}, [airflow.corpora.{corpus.name}], `training`: {error}") from None
