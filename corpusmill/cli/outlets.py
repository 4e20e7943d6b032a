from typing import TYPE_CHECKING, Annotated

import typer

from corpusmill.cli.options import DelayOption, HomeOption, open_home
from corpusmill.cli.output import note, print_table

if TYPE_CHECKING:
    from corpusmill.spiders.probe import Check

app = typer.Typer(
    name="outlets",
    no_args_is_help=True,
    help="List, check and add news sites.\n\nExample: corpusmill outlets list",
)

LanguageOption = Annotated[str | None, typer.Option(metavar="L", help="A language's code, such as fil or ro.")]


@app.command("list")
def list_outlets(language: LanguageOption = None, home: HomeOption = None) -> None:
    """Show the built-in outlets and your own.

    Example: corpusmill outlets list --language ro
    """
    from corpusmill.config.languages import find_language, load_languages
    from corpusmill.config.outlets import check_languages, load_outlets

    _, settings = open_home(home)
    known, languages = load_outlets(settings).values(), load_languages(settings)
    check_languages(known, languages, settings)
    if language:
        find_language(language, languages)
    if not (outlets := [outlet for outlet in known if language in (None, outlet.language)]):
        note(f"There are no outlets in `{language}`. Add one with `corpusmill outlets add URL`.")
        return
    print_table(("outlet", "language", "title", "url"), [(o.name, o.language, o.title, o.url) for o in outlets])


@app.command()
def check(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[OUTLET or URL]...", help="The sites to check.")
    ] = None,
    language: LanguageOption = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many articles to fetch from each site.")] = 3,
    delay: DelayOption = None,
    home: HomeOption = None,
) -> None:
    """Fetch a few articles, and show which feeds, sitemaps and fields could be read. Nothing is stored.

    Example: corpusmill outlets check digi24
    """
    from corpusmill.spiders.probe import check_outlets

    checks = check_outlets(*open_home(home), targets or [], language=language, articles=limit, delay=delay)
    for one in checks:
        _show(one)
    failures = [one for one in checks if one.problem]
    for one in failures:
        note(f"Error: {one.outlet.name}: {one.problem}")
    if failures:
        raise typer.Exit(1)


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="The site's front page.")],
    name: Annotated[str | None, typer.Option(help="The outlet's name. By default, it is the site's host name.")] = None,
    language: LanguageOption = None,
    delay: DelayOption = None,
    home: HomeOption = None,
) -> None:
    """Test a site, and add it to corpusmill.toml. Without --language, the language is detected.

    Example: corpusmill outlets add https://www.biziday.ro --name biziday
    """
    from corpusmill.spiders.probe import add_outlet

    folder, settings = open_home(home)
    added = add_outlet(folder, settings, url, name=name, language=language, delay=delay)
    _show(added)
    outlet = added.outlet
    typer.echo(
        f"Added {outlet.name} ({outlet.language}) to {folder.settings_file}. Next: corpusmill crawl {outlet.name}"
    )


def _show(check: "Check") -> None:
    outlet = check.outlet
    readings = [(reading.route, reading.url, reading.outcome) for reading in check.readings]
    print_table(("route", "url", "result"), readings, title=f"{outlet.name}: {check.run.status}")
    for row in check.rows:
        body = f"{row['words']} words, by the {row['extractor']} extractor"
        if row["extractor"] == "selector":
            body = f"{row['words']} words, by the outlet's selector"
        elif outlet.body:
            body += "; the outlet's selector did not match"
        fields = {
            "title": row["title"],
            "body": body,
            "author": row["author"],
            "date": row["published_on"],
            "category": row["category_raw"],
            "photo": "stored" if row["photo"] else None,
            "language": row["language"],
            "outcome": f"rejected: {row['reason']}" if row["reason"] else "kept",
        }
        print_table(("field", row["url"]), [(name, value or "(none)") for name, value in fields.items()])
    if check.failures:
        print_table(("not fetched", "cause"), check.failures)
    if barred := ", ".join(check.barred_ai_crawlers):
        note(
            f"{outlet.name}: robots.txt keeps out {barred}. "
            "These rules do not apply to corpusmill, but they show what the publisher wants."
        )
    if outlet.note:
        note(f"{outlet.name}: {outlet.note}")
