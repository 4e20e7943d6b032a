import pytest

from tests.histories.history import invent, run


@pytest.mark.parametrize("seed", range(10))
def test_whatever_has_happened_a_crawl_of_the_well_site_leaves_its_true_stories(seed):
    run(*invent(seed))
