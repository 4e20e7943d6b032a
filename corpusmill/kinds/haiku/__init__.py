"""Japanese haiku, after Tomizawa, Yokoyama, Yamashita and Kawamura: form, generation and selection."""

from corpusmill.registry import Kind, Layout

KIND = Kind(
    name="haiku",
    view="haiku",
    steps="corpusmill.kinds.haiku.steps:STEPS",
    check="corpusmill.kinds.haiku.steps:check_rows",
    data="corpusmill.kinds.haiku.season_words:season_words",
    fields={"body": "haiku 俳句"},
    purge="corpusmill.kinds.haiku.purge:purge_haiku",
    commands={"haiku": "corpusmill.kinds.haiku.commands:app"},
    dags="corpusmill.kinds.haiku.dag:declare",
    release=Layout(
        noun="haiku",
        columns=("reading", "guessed", "morae", "is_575", "kigo", "season", "kireji"),
        condition="model IS NULL",
        link_columns=("season",),
        limits=(
            "Where `guessed` is true, `reading`, `morae` and `is_575` come from a dictionary, and are often wrong.",
            "`kigo`, `season` and `kireji` are found by matching strings, and no person has checked them.",
            "Haiku that `corpusmill haiku generate` made are left out.",
        ),
    ),
)  # fmt: skip
