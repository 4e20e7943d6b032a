"""Publishing a release or a model on the Hugging Face Hub, as one commit with a tag."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
)
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from corpusmill.config.home import Home
from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.records import SPLITS
from corpusmill.warehouse.release.bundles import Bundle, matches, model_bundle, release_bundle
from corpusmill.warehouse.release.folders import CARD
from corpusmill.warehouse.release.hub import TIMEOUT, Repo, content_id, endpoint, taking_turns
from corpusmill.warehouse.release.ledger import Record, Upload, editing, find_folder, list_releases
from corpusmill.warehouse.release.manifest import Manifest, read_manifest
from corpusmill.warehouse.release.removed import count_barred, in_words

_TRAINING_SPLITS = ("train", "validation")


@dataclass(frozen=True)
class Published:
    files: dict[str, int]  # Sizes, by path in the repository.
    url: str | None = None  # None in a dry run.
    tag: str | None = None
    public: bool = False
    is_new: bool = False  # False if the repository had this version already.


def publish(
    home: Home,
    source: str | Path,
    repo_id: str,
    *,
    public: bool = False,
    token: str | None = None,
    allow_removed: bool = False,
    dry_run: bool = False,
) -> Published:
    """`source` is a release (NAME, NAME@v3 or its folder) or a model folder. A dry run makes no request."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise CorpusmillError(
            f"`{repo_id}` cannot name a repository. Give OWNER/NAME, as in my-lab/news-ro."
        ) from error
    if dry_run:
        bundle, _ = _prepare(home, source, allow_removed)
        return Published(bundle.sizes, tag=f"v{bundle.version}" if bundle.version else None, public=public)
    with taking_turns(home):
        bundle, remember = _prepare(home, source, allow_removed)
        repo = Repo.open(repo_id, bundle.kind, token)
        return repo.persist(partial(_send, repo, bundle, public, remember))


def _prepare(home: Home, source: str | Path, allow_removed: bool) -> tuple[Bundle, Callable[[str], None]]:
    """What to send, and how to note in the ledger which repository it goes to."""
    if model := ModelRecord.find(folder := Path(source).expanduser()):
        if not allow_removed:
            _check_training_data(home, folder)
        return model_bundle(folder, model), partial(_remember_model, home, model)
    if allow_removed:
        raise CorpusmillError("`allow_removed=` is only for models. Make a new release, and publish that.")
    folder, record = find_folder(home, source)
    bundle = release_bundle(home, folder)
    barred = _barred_rows(home, read_manifest(folder).hash, folder, SPLITS)
    if (record and record.withdrawn) or "removed" in barred:
        raise CorpusmillError(f"{source} was withdrawn, or holds removed text. Make a new release, and publish that.")
    if barred:
        raise CorpusmillError(
            f"{source} holds stories that may no longer be released: {in_words(barred)}. Nothing was uploaded. "
            "Make a new release, and publish that."
        )
    return bundle, partial(_remember_upload, home, record, bundle)


def _check_training_data(home: Home, source: Path) -> None:
    """A model can repeat what it was trained on, and what its base was trained on."""
    for depth, (folder, model) in enumerate(ModelRecord.lineage(source)):
        places = ((folder / model.release_from_model).resolve(), Path(model.release))
        release = next((place for place in places if _hash_in(place) == model.release_hash), None)
        if barred := _barred_rows(home, model.release_hash, release, _TRAINING_SPLITS):
            whose = f"The base of {source}" if depth else source
            raise CorpusmillError(
                f"{whose} was trained on text that may no longer be released: {in_words(barred)}. Nothing was "
                "uploaded. Train a model on a new release, or give `allow_removed=True` if you may publish this one."
            )


def _hash_in(folder: Path) -> str | None:
    with suppress(CorpusmillError, OSError):
        return read_manifest(folder).hash
    return None


def _barred_rows(home: Home, digest: str, folder: Path | None, splits: Sequence[str]) -> Counter[str]:
    """By reason. The data folder that the release lies in is asked too, since `home=` is easily forgotten."""
    barred = Counter[str]()
    for asked in dict.fromkeys([home, *([Home(folder.parent.parent.parent)] if folder else [])]):
        records = [record for record in list_releases(asked) if record.manifest.hash == digest]
        if asked.exists and (records or folder):
            record = max(records, key=lambda one: bool(one.folder), default=None)
            place = folder or (record.folder if record else None)
            barred |= count_barred(asked, place, record, splits)
    return barred


def _remember_upload(home: Home, record: Record | None, bundle: Bundle, repo: str) -> None:
    if record:
        _refuse_mixing(home, record.manifest, repo)
        with editing(home, record) as current:
            if (upload := Upload(endpoint(), repo, bundle.identity_ids)) not in current.uploads:
                current.uploads.append(upload)


def _refuse_mixing(home: Home, manifest: Manifest, repo: str) -> None:
    """One slip in a `release` command must not put another language, or the text itself, in a repository's place."""
    for record in list_releases(home):
        if any((upload.endpoint, upload.repo) == (endpoint(), repo) for upload in record.uploads):
            earlier = record.manifest
            if earlier.subject != manifest.subject or earlier.links_only > manifest.links_only:
                raise CorpusmillError(
                    f"{repo} holds {_describe(earlier)}, and this is {_describe(manifest)}. "
                    "Nothing was uploaded. Choose another release or repository."
                )


def _describe(manifest: Manifest) -> str:
    return f"{manifest.label} ({manifest.language_name} {manifest.kind}{', links only' * manifest.links_only})"


def _remember_model(home: Home, model: ModelRecord, repo: str) -> None:
    for record in list_releases(home):
        if record.manifest.hash == model.release_hash and repo not in record.published_models:
            with editing(home, record) as current:
                current.published_models.append(repo)


def _send(repo: Repo, bundle: Bundle, public: bool, remember: Callable[[str], None]) -> Published:
    api = repo.api
    repo.check_card(bundle.content(CARD))
    url = api.create_repo(repo.name, repo_type=repo.kind, private=not public, exist_ok=True)
    repo = Repo(api, url.repo_id, repo.kind)  # Now with its owner, if that was left out.
    is_private = api.repo_info(repo.name, repo_type=repo.kind, timeout=TIMEOUT).private
    if not is_private and not public:
        raise CorpusmillError(
            f"{repo.name} is public, so nothing was uploaded. To upload there, give `public=True`. "
            "Otherwise choose another repository."
        )
    if is_private and public:
        _refuse_exposing_history(repo, bundle)
    tag, is_tagged = _choose_tag(repo, bundle)
    remember(repo.name)  # First, so that an upload that is interrupted can still be withdrawn.
    if not is_tagged:
        stale = [path for path in repo.files() if path not in bundle.files and matches(path, bundle.replaces)]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(path, file) for path, file in bundle.files.items()),
            *(CommitOperationDelete(path) for path in stale),
        ]
        commit = api.create_commit(repo.name, operations, commit_message=bundle.title, repo_type=repo.kind)
        api.create_tag(repo.name, tag=tag, revision=commit.oid, repo_type=repo.kind)
    elif bundle.audited_card and _is_this(repo, bundle, "main"):  # The client makes no commit if it is the same.
        card = CommitOperationAdd(CARD, bundle.audited_card)
        api.create_commit(repo.name, [card], commit_message=bundle.title, repo_type=repo.kind)
    if is_private and public:
        api.update_repo_settings(repo.name, private=False, repo_type=repo.kind)
    return Published(bundle.sizes, str(url), tag, public, is_new=not is_tagged)


def _refuse_exposing_history(repo: Repo, bundle: Bundle) -> None:
    commits = repo.api.list_repo_commits(repo.name, repo_type=repo.kind)
    refs = repo.api.list_repo_refs(repo.name, repo_type=repo.kind)
    others = [commit for commit in commits if commit.title not in (bundle.title, "initial commit")]
    if others or len(refs.branches) > 1 or len(refs.tags) > 1:
        raise CorpusmillError(
            f"{repo.name} is private, and making it public would expose its earlier versions too. Nothing was "
            "uploaded. Choose another name, or make it public in its settings on the Hub."
        )


def _choose_tag(repo: Repo, bundle: Bundle) -> tuple[str, bool]:
    """The version's tag, and whether the repository has it already. A tag is never moved."""
    versions = [int(tag[1:]) for tag in repo.tags() if re.fullmatch(r"v[1-9][0-9]*", tag)]
    newest = max(versions, default=0)
    version = bundle.version or newest
    if version in versions and _is_this(repo, bundle, f"v{version}"):
        return f"v{version}", True
    if bundle.version is None:
        return f"v{newest + 1}", False
    if version <= newest:
        has = f"another release as v{version}" if version in versions else f"a later version, v{newest}"
        raise CorpusmillError(f"{repo.name} already has {has}, so nothing was uploaded. Choose another repository.")
    return f"v{version}", False


def _is_this(repo: Repo, bundle: Bundle, revision: str) -> bool:
    found = repo.files(revision).get(bundle.identity)
    return found is not None and content_id(found) in bundle.identity_ids
