"""The form of a Japanese haiku: its reading, morae, season word and cutting words."""
