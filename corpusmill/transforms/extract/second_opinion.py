"""Asking trafilatura about the few pages that the scorer is unsure of."""

import warnings

import numpy as np
from selectolax.lexbor import LexborHTMLParser

from corpusmill.transforms.extract.article import Article
from corpusmill.transforms.extract.body import choose

SURE_ENOUGH = 0.4
_LONGEST_PAGE = 2_000_000
_MOST_BLOCKS = 1_000


def is_unsure(article: Article) -> bool:
    """Much of the likely text was left out, or what was kept is doubtful. A few lines are not worth asking about."""
    likely = article.chances * article.blocks.sizes
    confidence = likely[article.keep].sum() / (article.size + likely[~article.keep].sum() + 1e-9)
    return bool(confidence < SURE_ENOUGH and article.size > 200 and article.blocks.count <= _MOST_BLOCKS)


def with_second_opinion(tree: LexborHTMLParser, article: Article) -> Article:
    """trafilatura's text is a vote on each block, so the paragraphs stay as they were cut here."""
    with warnings.catch_warnings(action="ignore"):  # About the downloader that it would use.
        import trafilatura  # Importing it takes as long as reading a hundred pages.

    html = tree.html or ""
    if len(html) > _LONGEST_PAGE:
        return article
    text = "".join((trafilatura.extract(html, fast=True, include_comments=False) or "").split())
    votes = np.array([len(block) > 30 and "".join(block.split())[:60] in text for block in article.blocks.texts])
    chances = article.chances + 0.4 * votes * (article.chances > 0.02)
    return Article(article.layout, article.blocks, chances, choose(article.blocks, chances))
