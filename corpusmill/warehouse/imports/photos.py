"""Finding the photo that a row names."""

import hashlib
from pathlib import Path, PurePosixPath

from corpusmill.files import writing_to
from corpusmill.tabular import read_table


def find_photo(folder: Path, name: str) -> Path | None:
    """The file that `name` means inside `folder`, which is resolved already. Never one outside it, even by a link."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    if not parts or ".." in parts:
        return None
    try:
        # A name often starts with folders of the machine that did the scraping: those that `folder` lacks are dropped.
        start = next((i for i, part in enumerate(parts[:-1]) if "/" not in part and (folder / part).is_dir()), -1)
        path = folder.joinpath(*parts[start:]).resolve()
        return path if path.is_relative_to(folder) and path.is_file() else None
    except (OSError, RuntimeError):  # A name that is too long, or a loop of links.
        return None


def unpack_photo(scratch: Path, data: bytes) -> Path:
    photo = scratch / _digest(data)
    with writing_to(scratch):
        photo.write_bytes(data)
    return photo


def release_photo(scratch: Path, shard: Path, document_id: str) -> Path | None:
    """A release keeps its photos in `images/`, beside the `data/` that `shard` is in. They are unpacked once."""
    root = shard.absolute().parent.parent
    unpacked = scratch / _digest(bytes(root))
    if not unpacked.exists():
        unpacked.mkdir()
        for file in sorted(root.glob("images/*.parquet")) if shard.absolute().parent.name == "data" else ():
            for row in read_table(file, {"id": (), "image": ()}):
                if "id" in row.values and "image" in row.files:
                    with writing_to(scratch):
                        (unpacked / _digest(row.values["id"].encode())).write_bytes(row.files["image"])
    photo = unpacked / _digest(document_id.encode())
    return photo if photo.exists() else None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
