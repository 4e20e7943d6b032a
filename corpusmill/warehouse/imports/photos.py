"""Finding the photo that a row names."""

from pathlib import Path, PurePosixPath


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
