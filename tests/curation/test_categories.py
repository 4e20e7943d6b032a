import pytest

from tests.curation.samples import STORIES, curated

PAPER = {
    "News": "News, Top News, Local News, balita, talakayan, pinoyabroad, Bansa, BALITA, NEGOSYO, PANANALAPI",
    "Sports": "Sports, Atletiko Radar, Sports Stories, Sports Columnists, Palaro",
    "Entertainment": "Entertainment, LifeStyle, ShowBiz, Showbiz, Showbiz Stories, chikamuna, chika",
    "Crime": "Crime, Metro, VisMin, promdi, Balitang Promdi, Probinsiya, METRO",
    "Other": "Opinyon, Komiks, Sports Cars",
}


@pytest.mark.parametrize("category", PAPER)
def test_the_papers_table_in_any_case(category):
    for name in PAPER[category].split(", "):
        for spelling in (name, name.swapcase()):
            result = curated(STORIES["fil"], "fil", category_raw=spelling, url="https://a.example/bansa/story-1")
            assert (result.category_raw, result.category) == (spelling, category)


@pytest.mark.parametrize(
    ("language", "path", "section", "category"),
    [
        ("fil", "/pilipino-star-ngayon/palaro/2024/01/02/123/panalo-ang-koponan", "palaro", "Sports"),
        ("fil", "/news/balitambayan/promdi/123/may-bagong-tulay-na/story/", "promdi", "Crime"),
        ("fil", "/news/balitambayan/umg/123/may-bagong-tulay-na/story/", "umg", "Other"),
        ("fil", "/2024/01/02/may-bagong-tulay-na/news/", "news", "News"),
        ("fil", "/balitang-promdi/tulay.html?x=/sports/", "balitang-promdi", "Crime"),
        ("fil", "/2024/01/02/showbiz/", None, "Other"),
        ("fil", "/123/bagong-tulay", None, "Other"),
        ("fil", "", None, "Other"),
        ("ro", "/stiri/sport/fotbal/un-meci-bun-123", "fotbal", "Sports"),
        ("ro", "/stiri/actualitate/justi%C8%9Bie/dosar-123", "justiție", "Crime"),
        ("ro", "/banci-si-asigurari/dobanzi-123", "banci-si-asigurari", "News"),
        ("ro", "/ro/story/123", None, "Other"),
        ("ro", "/opinii/un-pod-123", "opinii", "Other"),
    ],
)
def test_the_section_of_the_address_stands_in(language, path, section, category):
    result = curated(STORIES[language], language, url=f"https://news.example{path}")
    assert (result.category_raw, result.category) == (section, category)
