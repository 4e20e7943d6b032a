"""Uploading a release or a model to the Hugging Face Hub as one commit, with a tag. Failed calls are retried."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from time import sleep
from typing import Any, TypeVar

import httpx2
import msgspec
from filelock import FileLock
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    RepoFile,
    constants,
    get_session,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import parse_ratelimit_headers, validate_repo_id

from corpusmill.config.home import Home
from corpusmill.config.model_record import CLASSIFIER_FILE, RECORD_FILE, ModelRecord
from corpusmill.config.shards import MANIFEST, SHARD_FOLDERS, file_hash
from corpusmill.errors import CorpusmillError, PassingError
from corpusmill.warehouse.release.audit import Audit
from corpusmill.warehouse.release.folders import CARD
from corpusmill.warehouse.release.ledger import Record, Upload, editing, find_folder, list_releases
from corpusmill.warehouse.release.maintenance import require_intact
from corpusmill.warehouse.release.manifest import Manifest, read_manifest
from corpusmill.warehouse.release.removed import holds_removed

Result = TypeVar("Result")

TIMEOUT = 300  # Seconds of silence. The client's own default is to wait for ever.
PAUSES = (1, 2, 5, 15)
_LONGEST_PAUSE = 330  # The Hub counts requests in windows of five minutes.


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")


def content_ids(content: bytes) -> tuple[str, str]:
    """What `content_id` gives for this content: as a file in Git, and as a large file."""
    blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False)
    return blob.hexdigest(), hashlib.sha256(content).hexdigest()


def content_id(file: RepoFile) -> str:
    return file.lfs.sha256 if file.lfs else file.blob_id


@dataclass(frozen=True)
class Repo:
    api: HfApi
    name: str
    kind: str  # `dataset` or `model`

    @classmethod
    def open(cls, name: str, kind: str, token: str | None) -> "Repo":
        token = (token or get_token() or "").strip()
        if not token:
            raise CorpusmillError("There is no Hub token. Run `hf auth login`, or set HF_TOKEN to one that may write.")
        if not (token.isascii() and token.isprintable()):  # The HTTP library would quote it in its error.
            raise CorpusmillError("The Hub token holds a line break or another stray character. Copy it again.")
        return cls(HfApi(endpoint=endpoint(), token=token, library_name="corpusmill"), name, kind)

    def tags(self) -> list[str]:
        return [tag.name for tag in self.api.list_repo_refs(self.name, repo_type=self.kind).tags]

    def files(self, revision: str = "main") -> dict[str, RepoFile]:
        tree = self.api.list_repo_tree(self.name, recursive=True, revision=revision, repo_type=self.kind)
        return {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}

    def persist(self, work: Callable[[], Result]) -> Result:
        """`work` starts from the top each time, so it must be safe to repeat."""
        pauses = iter(PAUSES)
        while True:
            try:
                get_session().timeout = httpx2.Timeout(TIMEOUT)
                return work()
            except (httpx2.HTTPError, RuntimeError, ValueError) as error:
                cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
                pause = _pause(cause, next(pauses, None))
                if pause is None or pause > _LONGEST_PAUSE:
                    kind = CorpusmillError if _pause(cause, 0) is None else PassingError
                    raise kind(self._explain(cause)) from None  # Its request holds the token.
                sleep(pause)

    def _explain(self, error: BaseException) -> str:
        again = "Run the same command again later: what has arrived is not sent twice."
        if not isinstance(error, HfHubHTTPError):
            detail = " ".join(str(error).replace(str(self.api.token), "***").split())
            if isinstance(error, httpx2.TransportError):
                return f"Cannot reach {self.api.endpoint}: {detail or type(error).__name__}. {again}"
            return f"The Hub did not take {self.name}: {detail}"
        status = error.response.status_code
        said = " ".join((error.server_message or "").replace(str(self.api.token), "***").split())[:300].rstrip(".")
        answer = f"{status}{f': {said}' if said else ''}"
        if status == 401:
            return f"The Hub refused the token ({answer}). Run `hf auth login`, or set HF_TOKEN to a valid one."
        if status == 403:
            return f"The Hub does not allow this for {self.name} ({answer}). Use a token that may write there."
        if status == 429:
            return f"The Hub's rate limit was reached ({answer}). {again}"
        return f"The Hub answered {answer}, for {self.name}.{f' {again}' if status >= 500 else ''}"


def _pause(error: BaseException, usual: float | None) -> float | None:
    """How long to wait before another try, or None if there is no point in one."""
    if usual is None or isinstance(error, httpx2.TransportError):
        return usual
    if not isinstance(error, HfHubHTTPError) or not (
        error.response.status_code in (408, 429) or error.response.is_server_error
    ):
        return None
    headers = error.response.headers
    if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
        return max(usual, limit.reset_in_seconds)
    return max(usual, int(wait)) if (wait := headers.get("Retry-After", "")).isdecimal() else usual


SHARDS = tuple(f"{folder}/*.parquet" for folder in SHARD_FOLDERS)
_CHECKSUMS = "SHA256SUMS"
_WEIGHTS = ("*.safetensors", CLASSIFIER_FILE)
_MODEL_FILES = (*_WEIGHTS, "*.json", "*.model", "*.jinja", "*merges.txt", "*vocab.txt", CARD, "LICENSE*")
_NOT_THE_MODEL = ("checkpoint*", "logs", "runs", "evaluation*", ".*")
_VOCABULARIES = ("tokenizer.json", "vocab.json", "added_tokens.json")  # A token may well begin with a slash.
# What a loader could pick up in place of the new weights or tokenizer.
_STALE_MODEL_FILES = (
    *_WEIGHTS, "*.index.json", "pytorch_model*.bin", "adapter_*", "context*.json",
    "*tokenizer*", "vocab.*", "merges.txt", "*_tokens*.json",
)  # fmt: skip


@dataclass(frozen=True)
class Bundle:
    """What is uploaded of a release folder or a model folder."""

    kind: str
    files: dict[str, Path | bytes]
    identity: str  # The file that differs whenever the content does.
    replaces: tuple[str, ...]  # Patterns of files that are stale unless they are in `files`.
    title: str
    version: int | None = None  # A model takes the repository's next number.
    audited_card: bytes | None = None  # An audit may come after the version was published.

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


def _release_bundle(home: Home, folder: Path) -> Bundle:
    require_intact(folder)
    manifest = read_manifest(folder)
    files: dict[str, Path | bytes] = {path: folder / path for path in (*manifest.files, MANIFEST, CARD)}
    _require_card(folder)
    audit = Audit(home, folder, manifest)
    files[CARD] = card = audit.card()
    title = f"Release {manifest.label}"
    return Bundle("dataset", files, MANIFEST, SHARDS, title, manifest.version, card if audit.is_begun else None)


def _model_bundle(folder: Path, record: ModelRecord) -> Bundle:
    record.require_whole(folder)
    _require_card(folder)
    files: dict[str, Path | bytes] = {}
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        is_left_out = any(matches(part, _NOT_THE_MODEL) for part in path.parts)
        if file.is_file() and matches(file.name, _MODEL_FILES) and not is_left_out:
            is_settings = file.suffix == ".json" and file.name not in _VOCABULARIES
            files[path.as_posix()] = _without_local_paths(file) if is_settings else file
    if not any(matches(path, _WEIGHTS) for path in files):
        raise CorpusmillError(f"{folder} has no weights (*.safetensors). Copy the whole model folder.")
    checksums = "".join(
        f"{hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else file_hash(file)}  {path}\n"
        for path, file in files.items()
    ).encode()
    files[_CHECKSUMS] = checksums
    return Bundle("model", files, _CHECKSUMS, _STALE_MODEL_FILES, f"Model {hashlib.sha256(checksums).hexdigest()[:12]}")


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
        bundle, _ = _prepare(home, source)
        return Published(bundle.sizes, tag=f"v{bundle.version}" if bundle.version else None, public=public)
    with taking_turns(home):
        bundle, remember = _prepare(home, source)
        repo = Repo.open(repo_id, bundle.kind, token)
        return repo.persist(partial(_send, repo, bundle, public, remember))


def taking_turns(home: Home) -> AbstractContextManager[object]:
    """Two uploads would race for one tag, and an upload could outlast the withdrawal of its release."""
    return FileLock(home.state / "hub.lock") if home.exists else nullcontext()


def _prepare(home: Home, source: str | Path) -> tuple[Bundle, Callable[[str], None]]:
    """What to send, and how to note in the ledger which repository it goes to."""
    if model := ModelRecord.find(folder := Path(source).expanduser()):
        return _model_bundle(folder, model), partial(_remember_model, home, model)
    folder, record = find_folder(home, source)
    bundle = _release_bundle(home, folder)
    if (record and record.withdrawn) or holds_removed(home, folder, record):
        raise CorpusmillError(f"{source} was withdrawn, or holds removed text. Make a new release, and publish that.")
    return bundle, partial(_remember_upload, home, record, bundle)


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
    url = api.create_repo(repo.name, repo_type=repo.kind, private=not public, exist_ok=True)
    repo = Repo(api, url.repo_id, repo.kind)  # Now with its owner, if that was left out.
    is_private = api.repo_info(repo.name, repo_type=repo.kind, timeout=TIMEOUT).private
    if not is_private and not public:
        raise CorpusmillError(
            f"{repo.name} is public, so nothing was uploaded. Give `public=True` if you mean it, or another name."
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
