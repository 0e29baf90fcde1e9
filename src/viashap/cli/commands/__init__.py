"""Each command's arguments and help. Its work is in a module of `viashap.cli`, which it imports when it runs."""

from typing import Annotated

from typer import Exit, Option, Typer

from viashap.cli.commands import reviewing, scoring, training, watching

app = Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def _print_version(is_asked: bool) -> None:
    if is_asked:
        import viashap

        print("viashap", viashap.__version__)
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Fit models whose prediction is the sum of its Shapley values, and get each row's reasons."""


app.add_typer(training.app)
app.add_typer(scoring.app)
app.add_typer(reviewing.app)
app.add_typer(watching.app)
