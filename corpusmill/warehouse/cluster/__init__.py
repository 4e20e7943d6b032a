"""Running a job's tasks on Ray, whose workers share no disk with the driver."""

import re
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError, missing_extra
from corpusmill.parallel import Executor

_NAME = re.compile(r"local|auto|(?:[\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


def check_cluster(name: str | None) -> None:
    if name is None:
        return
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise CorpusmillError(
            "`cluster=` is `local`, `auto`, or the HOST:PORT of Ray's head node, with no ray:// before it."
        )
    if not find_spec("ray"):
        raise missing_extra("cluster", "`cluster=`")


def open_cluster(name: str | None, home: Home, settings: Settings) -> AbstractContextManager[Executor | None]:
    """`local` starts Ray on this machine, and any other name joins a running cluster. None leaves Ray alone."""
    check_cluster(name)
    if name is None:
        return nullcontext()
    from corpusmill.warehouse.cluster.executor import RayExecutor

    return RayExecutor(name, home, settings)
