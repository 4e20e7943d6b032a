"""Crawling: from an outlet's address to its articles in the warehouse, politely and safely."""
