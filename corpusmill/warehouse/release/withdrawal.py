"""Taking releases back: from disk, and from the files, tags and history of the repositories that have them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, RepoFile
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.hf_api import LFSFileInfo

from corpusmill.config.cache import forget_release
from corpusmill.config.home import Home
from corpusmill.config.shards import MANIFEST
from corpusmill.errors import CorpusmillError
from corpusmill.text import counted
from corpusmill.warehouse.release import folders
from corpusmill.warehouse.release.bundles import SHARDS, matches, release_title
from corpusmill.warehouse.release.hub import Repo, content_id, endpoint, taking_turns
from corpusmill.warehouse.release.ledger import Record, editing, find_record, list_releases
from corpusmill.warehouse.release.maintenance import models_by_release
from corpusmill.warehouse.release.manifest import holds
from corpusmill.warehouse.release.removed import barred_releases

_NOTICE = b"# Withdrawn\n\nThe maker of this dataset has withdrawn its latest version.\n"
_DATA = (*SHARDS, MANIFEST)
_MESSAGE = "Withdraw a release"


@dataclass
class Withdrawal:
    done: list[str] = field(default_factory=list)
    remains: list[str] = field(default_factory=list)  # What no command here can undo.
    failures: list[str] = field(default_factory=list)  # Worth another try; the ledger still lists these uploads.


def to_withdraw(home: Home, references: Sequence[str] = ()) -> list[Record]:
    """Those named, or else those with removed, deleted or opted-out stories, and unfinished withdrawals."""
    if not references:
        barred = barred_releases(home)
        return [one for one in list_releases(home) if one.label in barred or (one.withdrawn and one.exists)]
    records = []
    for reference in references:
        if not (record := find_record(home, reference)):
            raise CorpusmillError(f"{reference} was not made from {home.root}. Use the data folder that it came from.")
        if holds(folder := Path(reference).expanduser().resolve(), record.manifest):
            record.add_place(folder)  # It may have been moved or copied there.
        records.append(record)
    return records


def withdraw(home: Home, records: Sequence[Record], *, token: str | None = None) -> Withdrawal:
    result = Withdrawal()
    with taking_turns(home), folders.exclusively(home):
        trained = models_by_release(home)
        for record in records:
            with editing(home, record) as current:
                current.places = list(dict.fromkeys(current.places + record.places))
                if current.is_lost:
                    result.remains.append(
                        f"{record.label} is no longer in {home.root / current.places[-1]}. If it was moved, "
                        "run `corpusmill releases withdraw FOLDER`."
                    )
                current.withdrawn = True
            for folder in current.folders:
                folders.delete_folder(folder, current.manifest)
                result.done.append(f"{record.label}: deleted {folder}.")
            forget_release(record.manifest.hash)
            for model in (*trained.get(record.manifest.hash, ()), *current.published_models):
                result.remains.append(f"The model {model} was trained on {record.label}, and has not been changed.")
        by_repo: dict[tuple[str, str], list[Record]] = defaultdict(list)
        for record in list_releases(home):
            for place in dict.fromkeys((upload.endpoint, upload.repo) for upload in record.uploads):
                by_repo[place].append(record)
        labels = {record.label for record in records}
        for (host, name), published in by_repo.items():
            if any(record.label in labels for record in published):
                try:
                    _withdraw_uploads(home, host, name, published, token, result)
                except CorpusmillError as error:
                    result.failures.append(f"Not withdrawn from {name}: {error}")
    return result


def _withdraw_uploads(
    home: Home, host: str, name: str, published: list[Record], token: str | None, result: Withdrawal
) -> None:
    if host != endpoint():  # The token in hand is for the Hub in use, and goes nowhere else.
        raise CorpusmillError(f"It was published at {host}. Set HF_ENDPOINT to that, and withdraw again.")
    repo = Repo.open(name, "dataset", token)
    withdrawn = [record for record in published if record.withdrawn]
    erased: set[str] = set()
    remains, is_whole = repo.persist(partial(_purge, repo, published, erased))
    result.remains += remains
    for record in withdrawn:
        with editing(home, record) as current:
            current.uploads = [upload for upload in current.uploads if (upload.endpoint, upload.repo) != (host, name)]
        result.done.append(f"{record.label}: {'withdrawn' if is_whole else 'only partly withdrawn'} from {name}.")
    result.done.append(
        f"{name}: erased {counted(len(erased), 'large file')}, which the Hub no longer lists."
        if erased
        else f"{name}: nothing was erased now, since it has no large file that belongs to withdrawn versions alone."
    )


def _purge(repo: Repo, published: list[Record], erased: set[str]) -> tuple[list[str], bool]:
    """Gives what remains, and whether every withdrawn shard is gone. `erased` gains the ids of the deleted files.

    Each step can be repeated. The history goes last, since it tells a second try which files were withdrawn.
    """
    api = repo.api
    here: dict[str, Any] = {"repo_id": repo.name, "repo_type": repo.kind}
    try:
        refs = api.list_repo_refs(repo.name, repo_type=repo.kind, include_pull_requests=True)
    except RepositoryNotFoundError:
        owner, account = repo.name.partition("/")[0], api.whoami()
        if owner not in (account["name"], *(org["name"] for org in account.get("orgs", ()))):
            raise CorpusmillError(
                f"The token is for {account['name']}, who cannot see it. Use a token of {owner}."
            ) from None
        return [f"{repo.name} is gone from the Hub, unless this token may not see it. Check on the Hub."], True
    known = {key: record for record in published for upload in record.uploads for key in upload.manifest_ids}
    trees = {ref.name: repo.files(ref.name) for ref in (*refs.branches, *refs.tags)}
    uploads = _uploads_in_history(repo, published, known)
    holders = {ref: known.get(content_id(tree[MANIFEST])) for ref, tree in trees.items() if MANIFEST in tree}
    doomed = {ref for ref, record in holders.items() if record and record.withdrawn}
    doomed_trees = [*(trees[ref] for ref in doomed), *(tree for record, tree in uploads if record.withdrawn)]
    doomed_files = [file for tree in doomed_trees for path, file in tree.items() if matches(path, _DATA)]
    unwanted = {shard.sha256 for record in published if record.withdrawn for shard in record.manifest.files.values()}
    unwanted |= _contents(doomed_files)

    for branch in sorted(doomed & {branch.name for branch in refs.branches}):
        gone = [CommitOperationDelete(path) for path in trees[branch] if matches(path, _DATA)]
        notice = CommitOperationAdd(folders.CARD, _NOTICE)
        api.create_commit(operations=[*gone, notice], revision=branch, commit_message=_MESSAGE, **here)
    others = {ref: _contents(tree.values()) for ref, tree in trees.items() if ref not in doomed}
    # A shard that a kept release shares holds nothing that was removed, or that release would be going too.
    innocent = {content for ref, contents in others.items() if holders.get(ref) for content in contents}
    in_use = set().union(*others.values())
    stored = [file for file in api.list_lfs_files(**here) if _ids(file) & unwanted and not _ids(file) & in_use]
    api.permanently_delete_lfs_files(lfs_files=stored, rewrite_history=True, **here)
    found = {key for file in stored for key in _ids(file)}
    if left := sum(bool(_ids(file) & found) for file in api.list_lfs_files(**here)):
        raise CorpusmillError(f"The Hub still stores {counted(left, 'file')} that it was told to erase. Try again.")
    erased.update(file.file_oid for file in stored)
    for tag in refs.tags:
        if tag.name in doomed:
            api.delete_tag(tag=tag.name, **here)

    shards = [file for file in doomed_files if matches(file.path, SHARDS)]
    if lost := {file.path for file in shards if (ids := _contents([file])) and not ids & (found | in_use)}:
        raise CorpusmillError(
            f"The Hub does not list {min(lost)} among its large files, so that shard was not erased. "
            "Delete the repository on the Hub, and withdraw again."
        )

    remains = [
        f"`{ref}` in {repo.name} was not made from this data folder, and keeps withdrawn shards. Delete it on the Hub."
        for ref, contents in others.items()
        if (contents & unwanted) - innocent
    ]
    is_whole = not remains
    newest = None if "main" in doomed else holders.get("main")
    own_tag = newest.manifest.tag if newest else None
    if others.keys() - {"main", own_tag}:
        if in_git := [file.path for file in shards if not _contents([file])]:
            raise CorpusmillError(
                f"The Hub keeps {in_git[0]} in the Git history, which other versions need. "
                "Withdraw those too, or delete the repository on the Hub, and withdraw again."
            )
        remains.append(f"{repo.name} keeps its history for its other versions: old cards and manifests, but no shards.")
    else:
        api.super_squash_history(commit_message=_MESSAGE, **here)
        if own_tag:
            if own_tag in others:
                api.delete_tag(tag=own_tag, **here)
            api.create_tag(tag=own_tag, **here)
    if refs.converts or refs.pull_requests:
        remains.append(f"The Hub's viewer, or a pull request, may hold a copy of {repo.name}: ask the Hub's support.")
    return [*remains, f"Whatever others have downloaded or forked from {repo.name} cannot be deleted."], is_whole


def _uploads_in_history(
    repo: Repo, published: list[Record], known: dict[str, Record]
) -> list[tuple[Record, dict[str, RepoFile]]]:
    """The files of each commit that `publish` made, since a version may have lost its tag. `known` gains their ids."""
    titles, uploads = {release_title(record.manifest): record for record in published}, []
    for commit in repo.api.list_repo_commits(repo.name, repo_type=repo.kind):
        if (record := titles.get(commit.title)) and MANIFEST in (tree := repo.files(commit.commit_id)):
            manifest = tree[MANIFEST]
            if manifest.xet_hash and not manifest.lfs:  # Xet V2 knows a large file by no hash that we could compute.
                known[content_id(manifest)] = record
            if known.get(content_id(manifest)) is record:
                uploads.append((record, tree))
    return uploads


def _ids(file: LFSFileInfo) -> set[str]:
    """A file that Xet stores may be listed by either hash."""
    return {file.file_oid, getattr(file, "xetHash", None) or file.file_oid}


def _contents(files: Iterable[RepoFile]) -> set[str]:
    """The ids under which large files are stored."""
    return {key for file in files for key in (file.lfs.sha256 if file.lfs else None, file.xet_hash) if key}
