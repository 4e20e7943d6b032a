"""From the bytes of a page to its article: one parse serves the body and the metadata."""

from corpusmill.transforms.extract.page import extract_page, own_address
from corpusmill.transforms.extract.parsing import TooLarge, parse_html

__all__ = ["TooLarge", "extract_page", "own_address", "parse_html"]
