"""Japanese haiku: their form, and their selection after Tomizawa, Yokoyama, Yamashita and Kawamura.

`text`, `kana`, `seasons`, `words`, `morae` and `form` are pure, so the warehouse imports them.
"""
