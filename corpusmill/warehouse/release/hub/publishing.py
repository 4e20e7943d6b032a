"""Uploading a release or a model as one commit, with a tag."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from filelock import FileLock
from huggingface_hub import CommitOperationAdd, CommitOperationDelete
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from corpusmill.config.home import Home
from corpusmill.config.model_record import RECORD_FILE, ModelRecord
from corpusmill.config.shards import MANIFEST, SHARD_FOLDERS, file_hash
from corpusmill.errors import CorpusmillError
from corpusmill.warehouse.release.folders import CARD
from corpusmill.warehouse.release.hub.client import TIMEOUT, Repo, content_id, content_ids, endpoint
from corpusmill.warehouse.release.ledger import Record, Upload, editing, find_folder, list_releases
from corpusmill.warehouse.release.manifest import Manifest, read_manifest
from corpusmill.warehouse.release.upkeep import holds_removed, require_intact

SHARDS = tuple(f"{folder}/*.parquet" for folder in SHARD_FOLDERS)
_CHECKSUMS = "SHA256SUMS"
_MODEL_FILES = ("*.safetensors", "*.json", "*.model", "*.jinja", "*merges.txt", "*vocab.txt", CARD, "LICENSE*")
_NOT_THE_MODEL = ("checkpoint*", "logs", "runs", "evaluation*", ".*")
_VOCABULARIES = ("tokenizer.json", "vocab.json", "added_tokens.json")  # A token may well begin with a slash.
# What a loader could pick up in place of the new weights or tokenizer.
_STALE_MODEL_FILES = (
    "*.safetensors", "*.index.json", "pytorch_model*.bin", "adapter_*", "context*.json",
    "*tokenizer*", "vocab.*", "merges.txt", "*_tokens*.json",
)  # fmt: skip


@dataclass(frozen=True)
class Parcel:
    kind: str
    files: dict[str, Path | bytes]
    identity: str  # The file that differs whenever the content does.
    replaces: tuple[str, ...]  # Patterns of files that are stale unless they are in `files`.
    title: str
    version: int | None = None  # A model takes the repository's next number.

    @property
    def sizes(self) -> dict[str, int]:
        return {
            path: len(file) if isinstance(file, bytes) else file.stat().st_size for path, file in self.files.items()
        }

    @property
    def identity_ids(self) -> tuple[str, str]:
        file = self.files[self.identity]
        return content_ids(file if isinstance(file, bytes) else file.read_bytes())


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def release_parcel(folder: Path) -> Parcel:
    require_intact(folder)
    manifest = read_manifest(folder)
    files: dict[str, Path | bytes] = {path: folder / path for path in (*manifest.files, MANIFEST, CARD)}
    _require_card(folder)
    return Parcel("dataset", files, MANIFEST, SHARDS, f"Release {manifest.label}", manifest.version)


def model_parcel(folder: Path, record: ModelRecord) -> Parcel:
    record.require_whole(folder)
    _require_card(folder)
    files: dict[str, Path | bytes] = {}
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        is_left_out = any(matches(part, _NOT_THE_MODEL) for part in path.parts)
        if file.is_file() and matches(file.name, _MODEL_FILES) and not is_left_out:
            is_settings = file.suffix == ".json" and file.name not in _VOCABULARIES
            files[path.as_posix()] = _without_local_paths(file) if is_settings else file
    if not any(path.endswith(".safetensors") for path in files):
        raise CorpusmillError(f"{folder} has no weights (*.safetensors). Copy the whole model folder.")
    checksums = "".join(
        f"{hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else file_hash(file)}  {path}\n"
        for path, file in files.items()
    ).encode()
    files[_CHECKSUMS] = checksums
    return Parcel("model", files, _CHECKSUMS, _STALE_MODEL_FILES, f"Model {hashlib.sha256(checksums).hexdigest()[:12]}")


def _require_card(folder: Path) -> None:
    if not (folder / CARD).is_file():
        raise CorpusmillError(f"{folder} has lost its card, {CARD}. Put it back, or repeat the command that made it.")


def _without_local_paths(file: Path) -> bytes:
    content = file.read_bytes()
    try:
        settings = json.loads(content)
    except ValueError as error:
        raise CorpusmillError(f"{file} is not valid JSON: {error}. Mend it, or take it out of the folder.") from error
    public = _shortened(settings)
    if file.name == RECORD_FILE:
        public = public | {"release_from_model": public["release"]}
    return content if public == settings else msgspec.json.format(json.dumps(public).encode()) + b"\n"


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    if isinstance(value, str) and value.startswith(("/", "~/", "./", "../")):
        return PurePosixPath(value).name or value
    return value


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
        parcel, _ = _prepare(home, source)
        return Published(parcel.sizes, tag=f"v{parcel.version}" if parcel.version else None, public=public)
    with taking_turns(home):
        parcel, remember = _prepare(home, source)
        repo = Repo.open(repo_id, parcel.kind, token)
        return repo.persist(partial(_send, repo, parcel, public, remember))


def taking_turns(home: Home) -> AbstractContextManager[object]:
    """Two uploads would race for one tag, and an upload could outlast the withdrawal of its release."""
    return FileLock(home.state / "hub.lock") if home.exists else nullcontext()


def _prepare(home: Home, source: str | Path) -> tuple[Parcel, Callable[[str], None]]:
    """What to send, and how to note in the ledger which repository it goes to."""
    if model := ModelRecord.find(folder := Path(source).expanduser()):
        return model_parcel(folder, model), partial(_remember_model, home, model)
    folder, record = find_folder(home, source)
    parcel = release_parcel(folder)
    if (record and record.withdrawn) or holds_removed(home, folder, record):
        raise CorpusmillError(f"{source} was withdrawn, or holds removed text. Make a new release, and publish that.")
    return parcel, partial(_remember_upload, home, record, parcel)


def _remember_upload(home: Home, record: Record | None, parcel: Parcel, repo: str) -> None:
    if record:
        _refuse_mixing(home, record.manifest, repo)
        with editing(home, record) as current:
            if (upload := Upload(endpoint(), repo, parcel.identity_ids)) not in current.uploads:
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


def _send(repo: Repo, parcel: Parcel, public: bool, remember: Callable[[str], None]) -> Published:
    api = repo.api
    url = api.create_repo(repo.name, repo_type=repo.kind, private=not public, exist_ok=True)
    repo = Repo(api, url.repo_id, repo.kind)  # Now with its owner, if that was left out.
    is_private = api.repo_info(repo.name, repo_type=repo.kind, timeout=TIMEOUT).private
    if not is_private and not public:
        raise CorpusmillError(
            f"{repo.name} is public, so nothing was uploaded. Give --public if you mean it, or choose another name."
        )
    if is_private and public:
        _refuse_exposing_history(repo, parcel)
    tag, is_tagged = _choose_tag(repo, parcel)
    remember(repo.name)  # First, so that an upload that is interrupted can still be withdrawn.
    if not is_tagged:
        stale = [path for path in repo.files() if path not in parcel.files and matches(path, parcel.replaces)]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(path, file) for path, file in parcel.files.items()),
            *(CommitOperationDelete(path) for path in stale),
        ]
        commit = api.create_commit(repo.name, operations, commit_message=parcel.title, repo_type=repo.kind)
        api.create_tag(repo.name, tag=tag, revision=commit.oid, repo_type=repo.kind)
    if is_private and public:
        api.update_repo_settings(repo.name, private=False, repo_type=repo.kind)
    return Published(parcel.sizes, str(url), tag, public, is_new=not is_tagged)


def _refuse_exposing_history(repo: Repo, parcel: Parcel) -> None:
    commits = repo.api.list_repo_commits(repo.name, repo_type=repo.kind)
    refs = repo.api.list_repo_refs(repo.name, repo_type=repo.kind)
    others = [commit for commit in commits if commit.title not in (parcel.title, "initial commit")]
    if others or len(refs.branches) > 1 or len(refs.tags) > 1:
        raise CorpusmillError(
            f"{repo.name} is private, and making it public would expose its earlier versions too. Nothing was "
            "uploaded. Choose another name, or make it public in its settings on the Hub."
        )


def _choose_tag(repo: Repo, parcel: Parcel) -> tuple[str, bool]:
    """The version's tag, and whether the repository has it already. A tag is never moved."""
    versions = [int(tag[1:]) for tag in repo.tags() if re.fullmatch(r"v[1-9][0-9]*", tag)]
    newest = max(versions, default=0)
    version = parcel.version or newest
    if version in versions and _is_this(repo, parcel, f"v{version}"):
        return f"v{version}", True
    if parcel.version is None:
        return f"v{newest + 1}", False
    if version <= newest:
        has = f"another release as v{version}" if version in versions else f"a later version, v{newest}"
        raise CorpusmillError(f"{repo.name} already has {has}, so nothing was uploaded. Choose another repository.")
    return f"v{version}", False


def _is_this(repo: Repo, parcel: Parcel, revision: str) -> bool:
    found = repo.files(revision).get(parcel.identity)
    return found is not None and content_id(found) in parcel.identity_ids
