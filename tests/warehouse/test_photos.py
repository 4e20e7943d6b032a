import io

import pytest
from PIL import Image

from corpusmill.config.settings import Settings
from corpusmill.warehouse.release.takedown import remove
from corpusmill.warehouse.storage import late_photos
from corpusmill.warehouse.storage.images import store_photo
from corpusmill.warehouse.storage.store import Store
from tests.sites import photo
from tests.warehouse.documents import query, row, store


def png(size):
    file = io.BytesIO()
    Image.new("1", size).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [b"", b"<html>Not found</html>", photo(1)[:-900], png((1, 1)), png((9000, 9000))],
    ids=["empty", "page", "cut short", "placeholder", "too many pixels"],
)
def test_an_unreadable_photo_is_not_stored(tmp_path, data):
    assert store_photo(tmp_path, data) is None
    assert not list(tmp_path.iterdir())


def test_imported_photos_are_stored_once_by_content(home, tmp_path):
    for name, data in {"a.jpg": photo(1), "b.png": photo(1), "c.jpg": b"broken"}.items():
        (tmp_path / name).write_bytes(data)
    store(home, [row(n, image_file=str(tmp_path / name)) for n, name in enumerate(["a.jpg", "b.png", "c.jpg", "gone"])])
    [stored] = home.root.glob("images/*/*")
    assert stored.read_bytes() == photo(1)
    path = str(stored.relative_to(home.root))
    assert query(home, "SELECT image_path FROM articles") == [(path,), (path,), (None,), (None,)]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", ["write_photo", "_note", "with_changes"])
def test_a_removal_finds_the_photo_of_a_killed_backfill(home, monkeypatch, step):
    store(home, [row(n) for n in range(3)])
    (first, one), (second, other), _ = query(home, "SELECT id, capture FROM articles ORDER BY line")
    work = getattr(late_photos, step)

    def work_and_die(*arguments):
        work(*arguments)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(late_photos, step, work_and_die)
        late_photos.add_photos(Store(home, Settings(), "news"), {one: photo(1), other: photo(2)})
    assert photo(1) in [file.read_bytes() for file in home.root.glob("images/*/*")]
    assert remove(home, Settings(), [first]).photos == 1
    kept = query(home, "SELECT id, image_path FROM articles WHERE image_path IS NOT NULL")
    assert [(second, str(file.relative_to(home.root))) for file in home.root.glob("images/*/*")] == kept
    assert len(kept) == (step != "write_photo")
