"""Crawling with Scrapy: from an outlet's address to its articles in the warehouse, politely and safely."""

from corpusmill.spiders.items import ArticleItem

__all__ = ["ArticleItem"]
