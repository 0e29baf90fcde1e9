"""The commands that score each row of a file."""

from typing import Annotated

from typer import Option, Typer

from viashap.cli import options as shared
from viashap.cli.options import Names, reads_files
from viashap.io.options import FileOptions

app = Typer()


@app.command()
@reads_files
def predict(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: shared.TableOutput = None,
    ids: shared.Ids = None,
    exposure: shared.Exposure = None,
    coverage: Annotated[float | None, Option(help="Add an interval that holds this share, such as 0.9.")] = None,
    times: Annotated[Names, Option("--time", metavar="TIME", help="Add survival for this long. Repeatable.")] = None,
    median: Annotated[bool, Option("--median", help="Add the median time to the event.")] = False,
    after: Annotated[
        str | None, Option(metavar="COLUMN|NUMBER", help="How long each row has lasted. Times count from then.")
    ] = None,
    good: shared.Good = None,
    base_points: shared.BasePoints = None,
    base_odds: shared.BaseOdds = None,
    points_to_double: shared.PointsToDouble = None,
    scheduler: shared.Scheduler = None,
    workers: shared.Workers = None,
    threads: shared.Threads = None,
    *,
    options: FileOptions,
) -> None:
    """Write each row's prediction and probabilities, and a scorecard's points."""
    from viashap.cli.choices import Scaling
    from viashap.cli.scoring import Scoring

    scoring = Scoring(model, data, output, options, ids or [], scheduler, workers, threads, exposure, after)
    scoring.predict(Scaling(base_points, base_odds, points_to_double, good), coverage, times or [], median)


@app.command()
@reads_files
def explain(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: shared.TableOutput = None,
    ids: shared.Ids = None,
    reference: shared.Reference = None,
    exposure: shared.Exposure = None,
    top: shared.Top = None,
    of_class: shared.ReasonClass = None,
    direction: shared.Direction = "both",
    labels: shared.Labels = None,
    exclude: shared.Exclude = None,
    spread: Annotated[
        bool, Option("--spread", help="With --top: add each reason's spread across the ensemble's members.")
    ] = False,
    scheduler: shared.Scheduler = None,
    workers: shared.Workers = None,
    threads: shared.Threads = None,
    *,
    options: FileOptions,
) -> None:
    """Write each row's score and its Shapley values."""
    from viashap.cli.choices import ReasonChoices
    from viashap.cli.scoring import Scoring

    scoring = Scoring(model, data, output, options, ids or [], scheduler, workers, threads, exposure)
    scoring.explain(reference, ReasonChoices(top, of_class, direction, labels, exclude), spread)
