"""Japanese haiku: their form, and their selection after Tomizawa, Yokoyama, Yamashita and Kawamura.

`form`, `files` and what they import know nothing of models or the warehouse, so the warehouse imports them.
"""
