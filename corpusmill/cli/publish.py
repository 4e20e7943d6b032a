from typing import Annotated

import typer

from corpusmill.cli.common import HomeOption, note, open_home
from corpusmill.cli.model_common import hide_hub_bars_from_logs

app = typer.Typer()


@app.command()
def publish(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A release (NAME, NAME@v3 or its folder) or a model folder.")
    ],
    repo: Annotated[str, typer.Argument(metavar="OWNER/NAME", help="The repository, which is created if need be.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone see it. It is private otherwise.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and send nothing.")] = False,
    home: HomeOption = None,
) -> None:
    """Upload a release or a trained model to the Hugging Face Hub, tagged with its version. Prints its address.

    The token comes from HF_TOKEN or `hf auth login`. After an interruption, run it again.

    Example: corpusmill publish news-ro my-lab/news-ro
    """
    hide_hub_bars_from_logs()
    from corpusmill.cli.tables import print_table
    from corpusmill.warehouse.release.hub import publish

    published = publish(open_home(home)[0], source, repo, public=public, dry_run=dry_run)
    visibility = "public" if public else "private"
    if dry_run:
        print_table(["file", "bytes"], published.files.items())
        note(f"Nothing was sent. {sum(published.files.values()) / 1e6:,.1f} MB would go to {repo} ({visibility}).")
    else:
        note(f"{'Published' if published.is_new else 'Already published'} as {published.tag} ({visibility}).")
        typer.echo(published.url)
