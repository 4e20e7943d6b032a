"""From the bytes of a page to its article: one parse serves the body and the metadata."""

from corpusmill.transforms.extract.page import extract_page

__all__ = ["extract_page"]
