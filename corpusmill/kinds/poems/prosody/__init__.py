"""The rules of Vietnamese verse: syllables, the five forms, and the two scorers."""
