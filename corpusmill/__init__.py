"""Crawl, curate, release and train on text in languages that lack data."""
