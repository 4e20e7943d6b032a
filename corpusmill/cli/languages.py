from pathlib import Path
from typing import Annotated

import typer

from corpusmill.cli.options import HomeOption, open_home
from corpusmill.cli.output import note, print_table
from corpusmill.errors import CorpusmillError
from corpusmill.files import local_path

app = typer.Typer(
    name="languages",
    no_args_is_help=True,
    help="Show a language's settings, or learn a language from sample texts.\n\nExample: corpusmill languages show am",
)

CodeArgument = Annotated[str, typer.Argument(metavar="CODE", help="A language's code, such as am or amh.")]


@app.command()
def show(code: CodeArgument, home: HomeOption = None) -> None:
    """Show a language's script, time zone and date order, and how its texts are recognised.

    Example: corpusmill languages show th
    """
    from corpusmill.config.languages import find_language, load_languages
    from corpusmill.transforms.dates import date_order
    from corpusmill.transforms.language import LanguageTest

    language = find_language(code, load_languages(open_home(home)[1]))
    scripts = ", ".join(language.own_scripts()) or "Latn"
    row = (code, language.name, scripts, language.zone, date_order(language) or "", LanguageTest(language).method)
    print_table(("code", "name", "scripts", "zone", "date order", "recognised by"), [row])


@app.command()
def learn(
    code: CodeArgument,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Tables of articles, or .txt files with a text on each line."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE", help="Samples of a closely related language that must be rejected. Repeatable."
        ),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Learn a language's common words from 20 or more texts. Without a file, it reads the stored articles.

    Example: corpusmill languages learn ilo ilocano.csv --against Pangasinan=pangasinan.csv
    """
    from corpusmill.warehouse.languages import learn_language

    neighbours = {}
    for pair in against or ():
        name, _, file = pair.partition("=")
        if not (name.strip() and file):
            raise CorpusmillError(f"--against takes a language and a file, as in Cebuano=cebuano.csv, not {pair}.")
        neighbours[name.strip()] = local_path(file, "--against")
    folder, settings = open_home(home)
    learnt = learn_language(folder, settings, code, [local_path(file, "A sample") for file in files or ()], neighbours)
    others = "".join(f", and {share:.0%} of those in {name}" for name, share in learnt.neighbours_kept.items())
    typer.echo(f"Learnt {learnt.name} from {learnt.samples:,} texts. It keeps {learnt.kept:.0%} of them{others}.")
    note(f"It is saved in {folder.settings_file}. Run `corpusmill rebuild` to apply it to stored articles.")
