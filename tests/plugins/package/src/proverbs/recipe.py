from corpusmill.training.data import Example
from corpusmill.training.pretrained import encode_texts
from corpusmill.training.recipes.base import TextRecipe


class Endings(TextRecipe):
    """Learn a proverb's ending from its opening."""

    columns = ("opening", "ending")

    def examples(self, rows, tokenizer, settings):
        openings, endings = (encode_texts(tokenizer, [row[name] for row in rows]) for name in self.columns)
        return [
            [Example([*opening, *ending, tokenizer.eos_token_id], len(row["ending"].encode()), len(opening))]
            for row, opening, ending in zip(rows, openings, endings, strict=True)
        ]
