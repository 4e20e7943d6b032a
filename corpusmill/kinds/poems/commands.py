import typer

from corpusmill.kinds.poems import pair_commands as poem_pairs
from corpusmill.kinds.poems import score_command as poem_scoring
from corpusmill.kinds.poems import write_commands as poem_writing

app = typer.Typer(
    name="poem",
    no_args_is_help=True,
    help="Score, write and evaluate Vietnamese poems.\n\nExample: corpusmill poem score poems.jsonl",
)
for _module in (poem_scoring, poem_pairs, poem_writing):
    app.add_typer(_module.commands)
