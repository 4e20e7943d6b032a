"""The quick version of benchmarks/breaking.py. Training is left to that, and to its own tests of resuming."""

import random

import pytest

from tests.breaking.harness import Bench
from tests.sites import Site

pytestmark = pytest.mark.xdist_group("breaking")
JOBS = ["crawl", "import", "rebuild", "remove", "release"]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with Site() as site:
        yield Bench(tmp_path_factory.mktemp("breaking"), site, rows=800, pages=20)


@pytest.mark.parametrize("name", JOBS)
def test_after_a_kill_a_rerun_gives_the_undisturbed_result(bench, name):
    bench.kill(name, random.Random(name).uniform(0.3, 0.9), parent_only=name in ("import", "rebuild"))


@pytest.mark.parametrize("name", ["import", "remove"])
def test_a_full_disk_is_one_line_and_loses_nothing(bench, name):
    assert bench.fill_disk(name, share=0.5)
