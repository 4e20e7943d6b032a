"""The kinds of document. Each has an archive, a table, and a module that makes its rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from corpusmill.records import Kind

if TYPE_CHECKING:
    import pyarrow as pa

    from corpusmill.warehouse.batches import Entry
    from corpusmill.warehouse.rules import Rules


class KindNames(NamedTuple):
    module: str
    kept_view: str
    rejects_view: str


KINDS: dict[Kind, KindNames] = {
    "news": KindNames("corpusmill.warehouse.news", "articles", "rejects"),
    "poem": KindNames("corpusmill.warehouse.poem", "poems", "poem_rejects"),
    "haiku": KindNames("corpusmill.warehouse.haiku", "haiku", "haiku_rejects"),
}


class KindModule(Protocol):
    SCHEMA: "pa.Schema"

    def make_rows(self, entries: "list[Entry]", rules: "Rules") -> list[dict[str, Any]]: ...


def load_kind(kind: Kind) -> KindModule:
    return cast(KindModule, import_module(KINDS[kind].module))
