"""The jobs of the `poem` and `haiku` commands."""
