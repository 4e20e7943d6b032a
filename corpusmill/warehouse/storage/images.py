"""Photos, checked and stored once under the hash of their bytes."""

import hashlib
import io
import warnings
from pathlib import Path

from corpusmill.files import write_atomically

MAX_PIXELS = 50_000_000
MAX_PHOTO_BYTES = 30 << 20
_MIN_SIDE = 3  # Anything thinner is a placeholder or a tracking pixel.
_SUFFIXES = {"JPEG": "jpg", "PNG": "png", "WEBP": "webp", "GIF": "gif", "AVIF": "avif", "BMP": "bmp"}


def store_photo(root: Path, data: bytes) -> str | None:
    """The photo's path relative to `root`, or None if it is unreadable or too large."""
    if path := photo_path(data):
        write_photo(root / path, data)
    return path


def photo_path(data: bytes) -> str | None:
    """What `store_photo` would give."""
    suffix = _check(data)
    if not suffix:
        return None
    digest = hashlib.sha256(data).hexdigest()
    return f"images/{digest[:2]}/{digest}.{suffix}"


def write_photo(file: Path, data: bytes) -> None:
    if not file.exists():
        write_atomically(file, data)


def _check(data: bytes) -> str | None:
    from PIL import Image

    if len(data) > MAX_PHOTO_BYTES:
        return None
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=list(_SUFFIXES)) as image:
            if image.width * image.height > MAX_PIXELS or min(image.size) < _MIN_SIDE:
                return None
            image.draft(None, (64, 64))  # A JPEG is then read to its end at an eighth of the size.
            image.load()
            return _SUFFIXES.get(image.format or "", "jpg")  # A camera's JPEG reports itself as MPO.
    except Exception:  # Pillow's decoders raise many unrelated types on damaged input.
        return None
