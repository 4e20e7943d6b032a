"""The tasks. Each calls the Python API, and hands on only names, paths and counts.

Names from files and settings reach them only in typed objects or in the results of other tasks, neither of which
Airflow renders as a template. The jobs are imported late, so that parsing the DAGs stays quick and a worker needs only
what its own tasks use.
"""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import (
    AirflowRescheduleException,
    AirflowSkipException,
)

from corpusmill.api.corpus import Corpus
from corpusmill.config.home import Home
from corpusmill.config.outlets import load_outlets
from corpusmill.errors import CorpusmillError, PassingError
from corpusmill.files import write_atomically
from corpusmill.orchestration import assets, forms
from corpusmill.orchestration.artifacts import Artifacts
from corpusmill.orchestration.crawling import COUNTS, CrawlFailedError, HostBusy, crawl_outlet, outlets_to_crawl
from corpusmill.orchestration.dropfolder import REJECTED, drop_folder, import_deliveries
from corpusmill.orchestration.operators import ProgressLog, pinned_version, show_scores
from corpusmill.orchestration.publishing import CATCH_UP
from corpusmill.orchestration.reporting import QuietSkip, explained, in_words, run_summary, task, tell
from corpusmill.orchestration.settings import CRAWL, CorpusSettings, Pipeline
from corpusmill.registry import DEFAULT_KIND
from corpusmill.text import counted, harmless

logger = logging.getLogger(__name__)

BACKFILL_SOURCES = ("ccnews", "commoncrawl", "wayback", "wordpress", "photos")
_HOST_WAIT = timedelta(seconds=20)
_LATE = timedelta(minutes=1)


@task
@explained()
def list_outlets(language: str) -> list[str]:
    pipeline = Pipeline.load()
    _give_way_to_manual_run(pipeline.home)
    with forms.submitted() as form:
        backfill = _crawl_options(form)["since"] is not None
        chosen = form.choices("outlets", [outlet.name for outlet in pipeline.outlets[language]])
        return outlets_to_crawl(pipeline, language, chosen, backfill)


def _crawl_options(form: forms.Form) -> dict[str, Any]:
    from corpusmill.spiders.discovery.window import check_dates

    check_dates(since := form.day("since"), until := form.day("until"))
    return {"since": since, "until": until, "limit": form.number("limit", least=1)}


def _give_way_to_manual_run(home: Home) -> None:
    """Triggering a paused DAG unpauses it, and Airflow then makes up the last scheduled run, which nobody asked for.

    Either of the two runs may start first.
    """
    context = get_current_context()
    run = context["dag_run"]
    last_manual = home.state / "pipeline" / f"{run.dag_id}.triggered"
    if run.run_type != "scheduled":
        write_atomically(last_manual, run.run_after.isoformat().encode())
    elif not run.clear_number and run.start_date and run.start_date - run.run_after > _LATE:
        has_run = last_manual.exists() and datetime.fromisoformat(last_manual.read_text()) > run.run_after
        if has_run or context["ti"].get_dr_count(run.dag_id, states=["queued"]):
            raise AirflowSkipException("A run that was triggered by hand takes the place of this overdue one.")


@task(pool=CRAWL, queue=CRAWL, map_index_template="{{ outlet }}")
@explained("under [crawl]")
def crawl(outlet: str) -> dict[str, int]:
    logging.getLogger("scrapy").setLevel(logging.WARNING)
    get_current_context()["outlet"] = outlet  # type: ignore[typeddict-unknown-key]
    with forms.submitted() as form:
        options = _crawl_options(form)
    try:
        counts = crawl_outlet(Corpus(progress=ProgressLog()), outlet, **options)
    except CrawlFailedError as error:
        _show_counts(outlet, error.run.status, {name: getattr(error.run, name) for name in COUNTS})
        raise
    except HostBusy as host:
        logger.info("Another task is crawling %s, so this one gives up its slot and waits.", host)
        raise AirflowRescheduleException(datetime.now(UTC) + _HOST_WAIT) from None
    _show_counts(outlet, "ok", counts)
    return counts


def _show_counts(outlet: str, status: str, counts: dict[str, int]) -> None:
    logger.info("%s: %s.", outlet, ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    shown = [name for name in COUNTS if name != "fetched"]
    with run_summary() as run:
        run.lines.pop(outlet, None)
        run.add_row(["Outlet", "Status", *map(str.title, shown)], outlet, status, *(counts[name] for name in shown))


@task(pool=CRAWL, queue=CRAWL)
@explained("under [archives]")
def backfill() -> None:
    """One task for all outlets, since an archive's files must be read only once."""
    logging.getLogger("scrapy").setLevel(logging.WARNING)
    with forms.submitted() as form:
        known = load_outlets(Pipeline.load().settings)
        outlets = form.choices("outlets", list(known))
        source: Any = form.choice("source", BACKFILL_SOURCES)
        if not source:
            raise CorpusmillError(f"Trigger the DAG again with `source=`: one of {', '.join(BACKFILL_SOURCES)}.")
        options: dict[str, Any] = {name: form[name] for name in ("language", "dry_run", "cluster")} | {
            "since": form.day("since"),
            "until": form.day("until"),
        }
    languages = filter(None, [options["language"], *(known[name].language for name in outlets)])
    with run_summary() as run:
        run.subjects = {(DEFAULT_KIND, language) for language in languages}
    done = Corpus(progress=ProgressLog()).backfill(outlets or None, source=source, **options)
    tell(in_words(" ".join(harmless(part) for part in done.describe() if isinstance(part, str))))
    with run_summary() as run:
        for site, count in done.new_sites.items():
            logger.info("%s is not an outlet, and has %s.", site, counted(count, "article"))
            run.add_row(["Site that is not an outlet", "Articles"], site, count)
    if done.failures:
        raise PassingError(" ".join(done.failures[:5]))


@task
@explained()
def import_files() -> dict[str, int]:
    pipeline = Pipeline.load()
    outcome = import_deliveries(pipeline.home, pipeline.settings, pipeline.options.drop_quiet_seconds, ProgressLog())
    with run_summary() as run:
        run.subjects |= outcome.subjects
    done = f"Imported {counted(outcome.files, 'file')}: kept {outcome.kept:,}, rejected {outcome.rejected:,}."
    if outcome.bad_files:
        raise CorpusmillError(
            f"{done} {counted(outcome.bad_files, 'file')} could not be imported. {' '.join(outcome.reasons[:3])} "
            f"Each is in {drop_folder(pipeline.home) / REJECTED}, with its reason. Correct it, and drop it again."
        )
    tell(done)
    return {name: getattr(outcome, name) for name in ("files", "kept", "rejected", "bad_files")}


@task
@explained()
def rebuild() -> None:
    with forms.submitted() as form:
        cluster = form["cluster"]
    tallies = Corpus(progress=ProgressLog()).rebuild(cluster=cluster).values()
    tell(f"Rebuilt: kept {sum(one.kept for one in tallies):,}, rejected {sum(one.rejected for one in tallies):,}.")


def check_growth(corpus: CorpusSettings) -> Any:
    """A task that sends the corpus's asset event if a release is due, and is skipped if not."""

    @task(task_id=corpus.job("check"), outlets=[assets.grown(corpus)])
    @explained()
    def check() -> None:
        from corpusmill.orchestration.releasing import measure_growth

        growth = measure_growth(Home.find(), corpus)
        if not growth.is_due:
            with run_summary() as run:
                is_concerned = (corpus.kind, corpus.language) in run.subjects if run.subjects else not growth.is_empty
            raise (AirflowSkipException if is_concerned else QuietSkip)(str(growth))
        tell(str(growth))
        _describe_event(
            assets.grown(corpus), new=growth.new, changed=growth.corrected + growth.withdrawn, held_out=growth.held
        )

    return check()


@task
@explained()
def release(corpus: CorpusSettings) -> dict[str, Any]:
    from corpusmill.orchestration.releasing import measure_growth, release_growth

    with forms.submitted() as form:
        pipeline, force = Pipeline.load(), form["force"]
        accepted = form.choices("accept", list(load_outlets(pipeline.settings)))
    if accepted:
        Corpus(pipeline.home).clear_health(accepted)
    growth = measure_growth(pipeline.home, corpus)
    logger.info("%s", growth)
    if not (growth.is_due or force):
        raise AirflowSkipException(f"{growth} To release now, trigger the DAG with “Release now”.")
    made = release_growth(pipeline.home, pipeline.settings, growth, ProgressLog())
    for note in made.notes:
        logger.info("%s", in_words(note))
    if not made.is_new:
        raise AirflowSkipException(f"Nothing has changed since {made.label}.")
    with run_summary() as run:
        for source in made.manifest.sources:
            run.add_row(["Outlet", "Documents"], source.outlet, source.rows)
    tell(f"Released {made.label}: {made.manifest.counts_in_words}.")
    return _describe_event(assets.made(corpus, "dataset"), release=made.label, folder=str(made.folder), **made.counts)


@task
@explained()
def promote(artifacts: Artifacts, scores: dict[str, Any]) -> dict[str, Any]:
    from corpusmill.orchestration.promotion import settle

    if not settle(artifacts, scores["version"]):
        raise AirflowSkipException(f"The current model is still {artifacts.latest('model')}.")
    tell(f"{scores['version']} is now the current model, with {scores['bits_per_byte']:.4f} bits per byte.")
    return _describe_event(
        assets.made(artifacts.corpus, "model"), folder=str(artifacts.model(scores["version"])), **scores
    )


@task
def label(artifacts: Artifacts) -> None:
    """It sends no event, and predictions are no growth, so it never leads to another release."""
    from corpusmill.api import models
    from corpusmill.training.classifier import TooFewLabelsError

    home, corpus, progress = artifacts.home, artifacts.corpus, ProgressLog()
    with explained(corpus.place_of("classifier_settings")):
        version = pinned_version(artifacts, "dataset")
        release, out = artifacts.release(version), artifacts.classifier(version)
        try:
            models.train("classifier", release, out, corpus.classifier_settings, progress=progress)
        except TooFewLabelsError as error:
            raise AirflowSkipException(in_words(str(error), corpus.place_of("classifier_settings"))) from None
        if not artifacts.recall("scored", "classifier", version):
            with suppress(TooFewLabelsError):  # No test row has a label.
                show_scores({f"{version}, test": models.evaluate(out, release, home=home.root, progress=progress)[0]})
            artifacts.note("scored", "classifier", version, value=True)
        models.label(home, Pipeline.load().settings, out, clear=False, progress=progress)
        tell(f"The classifier of {version} has labelled the stored documents, and will label later ones.")


def _describe_event(asset: Any, **facts: Any) -> dict[str, Any]:
    get_current_context()["outlet_events"][asset].extra = facts
    return facts


@task
@explained()
def prune() -> dict[str, Any]:
    from corpusmill.orchestration.pruning import prune_logs, prune_models

    pipeline = Pipeline.load()
    models = {corpus.name: prune_models(Artifacts(pipeline.home, corpus)) for corpus in pipeline.corpora}
    logs = prune_logs(pipeline.home, pipeline.options.keep_logs_days)
    tell(f"Deleted {counted(logs, 'log')} and {counted(sum(map(len, models.values())), 'model')}.")
    return {"logs_deleted": logs, "models_deleted": models}


@task
@explained()
def find_missed() -> list[dict[str, str]]:
    """A run's id names the version, so nothing is caught up with twice."""
    pipeline = Pipeline.load()
    missed = (one for corpus in pipeline.corpora for one in Artifacts(pipeline.home, corpus).missed())
    return [{"trigger_dag_id": dag_id, "trigger_run_id": f"{CATCH_UP}{version}"} for dag_id, version in missed]
