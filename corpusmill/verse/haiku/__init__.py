"""Choosing haiku, after Tomizawa, Yokoyama, Yamashita and Kawamura. Their form is in `transforms.haiku`."""
