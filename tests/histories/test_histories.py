import pytest

from tests.histories.history import invent, run


@pytest.mark.parametrize("seed", range(10))
def test_whatever_has_happened_a_crawl_of_the_well_site_leaves_its_true_stories(seed):
    run(*invent(seed))


def test_a_teaser_that_is_imported_during_an_outage_gives_way_to_its_page():
    outage = [("publish", [1] * 5), ("set", "outage", "soft 404"), ("crawl", None)]
    run(("slug", "feed", False), [*outage, ("import_rows", range(5), "teaser", "x"), *[("crawl", None)] * 3])


def test_a_correction_during_an_outage_is_fetched_though_the_earlier_text_was_imported():
    outage = [("publish", [1, 1]), ("set", "outage", "long notice"), ("crawl", None)]
    correction = [("import_rows", [0], "text", "x"), ("edit", 0, "word"), *[("crawl", None)] * 2]
    run(("slug", "feed", False), [*outage, *correction, ("set", "outage", None), *[("crawl", None)] * 5])


def test_notices_that_passed_for_versions_of_a_story_keep_their_ids_in_a_rebuild():
    steps = [("publish", [1] * 5), ("set", "outage", "soft 404"), ("crawl", 1), ("crawl", None)]
    run(("slug", "sitemap", False), steps)
