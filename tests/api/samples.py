import json

from corpusmill.demo.papers import load_papers
from corpusmill.demo.site import Site

PAPER = next(paper for paper in load_papers() if paper.name == "demo-felinarul")
STORIES = [story for story in PAPER.stories if not story.paywalled]


def write_stories(path, stories, **columns):
    rows = (
        {"title": one.title, "body": one.text, "url": f"https://ziar.example{one.path}", "date": str(one.published)}
        for one in stories
    )
    path.write_text("".join(json.dumps(row | columns) + "\n" for row in rows))
    return path


def romanian_site():
    site = Site(PAPER)
    site.publish(STORIES)
    return site
