"""The client for a repository on the Hugging Face Hub. Failed calls are retried, and refusals are explained."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from time import sleep
from typing import TypeVar

import httpx2
from filelock import FileLock
from huggingface_hub import (
    HfApi,
    RepoFile,
    constants,
    get_session,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, parse_ratelimit_headers

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError, PassingError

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
            raise CorpusmillError(
                "There is no Hub token. Run `hf auth login`, or set HF_TOKEN to a token with write access."
            )
        if not (token.isascii() and token.isprintable()):  # The HTTP library would quote it in its error.
            raise CorpusmillError("The Hub token holds a line break or another stray character. Copy it again.")
        return cls(HfApi(endpoint=endpoint(), token=token, library_name="corpusmill"), name, kind)

    def tags(self) -> list[str]:
        return [tag.name for tag in self.api.list_repo_refs(self.name, repo_type=self.kind).tags]

    def files(self, revision: str = "main") -> dict[str, RepoFile]:
        tree = self.api.list_repo_tree(self.name, recursive=True, revision=revision, repo_type=self.kind)
        return {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}

    def check_card(self, card: bytes) -> None:
        """The client asks this only as it commits, when the repository has been made already."""
        question = {"content": card.decode(errors="replace"), "repoType": self.kind}
        headers = build_hf_headers(token=self.api.token, library_name=self.api.library_name)
        answer = get_session().post(f"{self.api.endpoint}/api/validate-yaml", json=question, headers=headers)
        if answer.status_code == 400:
            said = "; ".join(" ".join(str(one.get("message")).split()) for one in answer.json().get("errors", ()))
            remedy = (
                'Name the licence by one of the Hub\'s ids, such as `licence="cc-by-4.0"`, or in several words.'
                if "license" in said
                else "Correct the lines at the top of its README.md."
            )
            raise CorpusmillError(f"The Hub refuses the card, so nothing was uploaded: {said[:150]}. {remedy}")
        hf_raise_for_status(answer)

    def persist(self, work: Callable[[], Result]) -> Result:
        """`work` starts from the top each time, so it must be safe to repeat."""
        pauses = iter(PAUSES)
        while True:
            try:
                get_session().timeout = httpx2.Timeout(TIMEOUT)
                return work()
            except CorpusmillError:
                raise
            except (httpx2.HTTPError, RuntimeError, ValueError, OSError) as error:
                cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
                pause = _pause(cause, next(pauses, None))
                if pause is None or pause > _LONGEST_PAUSE:
                    kind = CorpusmillError if _pause(cause, 0) is None else PassingError
                    raise kind(self._explain(cause)) from None  # Its request holds the token.
                sleep(pause)

    def _explain(self, error: BaseException) -> str:
        again = "Run the same command again later: files that have arrived are not sent twice."
        if not isinstance(error, HfHubHTTPError):
            detail = " ".join(str(error).replace(str(self.api.token), "***").split())
            if _is_lost_connection(error):
                return f"Cannot reach {self.api.endpoint}: {detail or type(error).__name__}. {again}"
            if type(error).__name__ == "XetAuthenticationError":  # hf_xet is not installed on every platform.
                return f"The Hub's storage refused the token ({detail}). Use a token that may write to {self.name}."
            return f"The Hub did not accept {self.name}: {detail}"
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


def _is_lost_connection(error: BaseException) -> bool:
    """Xet raises Python's own errors. The client reads some answers as JSON first, even a gateway's error page."""
    passing = (httpx2.TransportError, ConnectionError, TimeoutError, json.JSONDecodeError)
    return isinstance(error, passing) and not isinstance(error, OfflineModeIsEnabled)


def _pause(error: BaseException, usual: float | None) -> float | None:
    """How long to wait before another try, or None if there is no point in one."""
    if usual is None or _is_lost_connection(error):
        return usual
    if not isinstance(error, HfHubHTTPError) or not (
        error.response.status_code in (408, 429) or error.response.is_server_error
    ):
        return None
    headers = error.response.headers
    if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
        return max(usual, limit.reset_in_seconds)
    return max(usual, int(wait)) if (wait := headers.get("Retry-After", "")).isdecimal() else usual


def taking_turns(home: Home) -> AbstractContextManager[object]:
    """Two uploads would race for one tag, and an upload could outlast the withdrawal of its release."""
    return FileLock(home.state / "hub.lock") if home.exists else nullcontext()
