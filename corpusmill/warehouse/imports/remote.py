"""Files at https://, s3:// and hf:// addresses, read through fsspec. Their credentials are never shown or stored."""

import os
import re
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from corpusmill.errors import CorpusmillError, PassingError, missing_extra
from corpusmill.files import writing_to

_ADDRESS = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]+):/+(.*?)\s*", re.DOTALL)
# A secret key may hold a slash. A port is no password.
_LOGIN = re.compile(r"([^/?#]*|[^/?#@:]*:(?!\d+[/?#])[^@]*)@")
_COLLAPSED = re.compile(r"^(https?|s3|hf):/(?!/)")
_WEB = ("http", "https")
_PAUSES = (1, 2, 4, 8)  # Seconds before each further try.
_LONGEST_PAUSE = 600
_SECONDS_OF_SILENCE = 120
_S3_VARIABLES = {
    "key": ["AWS_ACCESS_KEY_ID"],
    "secret": ["AWS_SECRET_ACCESS_KEY"],
    "token": ["AWS_SESSION_TOKEN"],
    "endpoint_url": ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"],
}


def is_remote(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and _ADDRESS.fullmatch(os.fspath(given)) is not None


def as_text(path: Path) -> str:
    """An address that was kept as a path has lost a slash."""
    return _COLLAPSED.sub(r"\1://", str(path))


@dataclass(frozen=True)
class Remote:
    """A file, a folder or a pattern. It carries this machine's credentials, so that a cluster's workers need none."""

    scheme: str
    place: str  # The host or bucket, and the path.
    query: str = field(default="", repr=False)  # A signed address has its credentials here.
    options: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def parse(cls, address: str) -> "Remote":
        match = _ADDRESS.fullmatch(address)
        assert match
        scheme, rest = match[1].lower(), match[2]
        if scheme not in (*_WEB, "s3", "hf"):
            raise CorpusmillError(f"{scheme}:// URLs cannot be read. Give a path, https://, s3:// or hf://.")
        login = _LOGIN.match(rest)
        user, _, password = map(unquote, (login[1] if login else "").partition(":"))
        place, _, query = rest[login.end() if login else 0 :].partition("?")
        if not place.strip("/"):
            raise CorpusmillError(f"A URL needs a host or a bucket after {scheme}://.")
        options: dict[str, Any]
        if scheme in _WEB:
            return cls(scheme, place.partition("#")[0], query.partition("#")[0], {"login": login and (user, password)})
        if scheme == "hf":
            options = {"token": password or user or os.getenv("HF_TOKEN"), "endpoint": os.getenv("HF_ENDPOINT")}
        else:
            options = {name: next(filter(None, map(os.getenv, names)), None) for name, names in _S3_VARIABLES.items()}
            options |= {"key": user, "secret": password, "token": None} if login else {}
        return cls(scheme, place.rstrip("/"), "", options)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"

    @property
    def is_web(self) -> bool:
        return self.scheme in _WEB

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of its folders and its own. None of them leads out of a folder."""
        parts = PurePosixPath(unquote(self.place) if self.is_web else self.place).parts
        return tuple(part.replace("\0", "") for part in parts if part.strip("./\0"))

    def matches(self) -> list["Remote"]:
        """What a pattern with `*` stands for. Any other address stands for itself."""
        if self.is_web or "*" not in self.place:
            return [self]
        with self._explaining():
            if not (found := sorted(self._system().glob(self.place))):
                raise FileNotFoundError
        return [replace(self, place=place) for place in found]

    def members(self) -> dict[tuple[str, ...], "Remote"] | None:
        """The files in a folder, by their paths below it. None for a file."""
        if self.is_web:
            return None
        with self._explaining():
            system = self._system()
            if (about := system.info(self.place))["type"] != "directory":
                return None
            depth = len(replace(self, place=about["name"]).parts)
            files = [replace(self, place=place) for place in system.find(self.place) if not place.endswith("/")]
        return {file.parts[depth:]: file for file in files if file.parts[depth:]}

    def download(self, target: Path) -> None:
        for pause in (*_PAUSES, None):
            try:
                with self._explaining(), writing_to(target.parent):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source = f"{self}{'?' * bool(self.query)}{self.query}" if self.is_web else self.place
                    self._system().get_file(source, str(target))
                return
            except _Busy as busy:
                if pause is None or busy.seconds > _LONGEST_PAUSE:
                    raise PassingError(str(busy)) from None
                time.sleep(busy.seconds or pause)

    def _system(self) -> Any:
        import fsspec

        options = {name: value for name, value in self.options.items() if value}
        if self.is_web:
            import aiohttp

            timeout = aiohttp.ClientTimeout(sock_connect=_SECONDS_OF_SILENCE, sock_read=_SECONDS_OF_SILENCE)
            headers = {"User-Agent": "corpusmill"}
            if login := options.get("login"):
                headers["Authorization"] = f"Basic {b64encode(':'.join(login).encode()).decode()}"
            client = {"timeout": timeout, "trust_env": not login, "headers": headers}
            # A signature covers the query as it was written.
            options = {"client_kwargs": client, "encoded": bool(self.query)}
        elif self.scheme == "s3":
            # Without keys, the client would otherwise ask the cloud's metadata address, wherever it runs.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
            try:
                import botocore.session
                import s3fs  # noqa: F401
            except ImportError:
                raise missing_extra("cluster", "An s3:// URL") from None
            options["anon"] = "key" not in options and not botocore.session.get_session().get_credentials()
        return fsspec.filesystem(self.scheme, skip_instance_cache=True, **options)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """The libraries' own messages quote the whole address, so they are dropped."""
        try:
            yield
        except (CorpusmillError, MemoryError):
            raise
        except Exception as error:
            answer = getattr(error, "response", error)
            status = getattr(answer, "status", None) or getattr(answer, "status_code", None)
            if isinstance(error, FileNotFoundError) or status in (404, 410):
                raise CorpusmillError(f"There is nothing at {self}. Check the URL and the credentials.") from None
            if isinstance(error, PermissionError) or status in (401, 403):
                raise CorpusmillError(f"Access to {self} was refused. Check the credentials.") from None
            message = f"{self} could not be read ({f'HTTP {status}' if status else type(error).__name__})."
            if isinstance(error, ValueError) or "ParamValidation" in message or 400 <= (status or 0) < 408:
                raise CorpusmillError(f"{message} Check the URL.") from None
            busy = _Busy(f"{message} Try again later.")
            asked = (getattr(answer, "headers", None) or {}).get("Retry-After", "")
            busy.seconds = int(asked) if asked.isdecimal() else 0
            raise busy from None


class _Busy(PassingError):
    seconds = 0  # The pause that the server asked for.
