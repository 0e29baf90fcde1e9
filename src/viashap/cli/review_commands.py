"""The arguments and help of the commands that review or export a model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from viashap.cli import options as shared
from viashap.cli.options import Names
from viashap.io.options import FileOptions

app = Typer()

BasePoints = Annotated[float | None, Option(help="The points that stand for the base odds. By default, 600.")]
BaseOdds = Annotated[float | None, Option(help="The odds of the good class there. By default, 50 to 1.")]
PointsToDouble = Annotated[float | None, Option(help="The points that double the odds. By default, 20.")]
Good = Annotated[
    str | None, Option(metavar="CLASS", help="The class that high points stand for. By default, the first.")
]


@app.command()
def audit(
    model: shared.ModelPath,
    data: shared.DataPath,
    rows: Annotated[int, Option(min=1, help="Rows to check, drawn at random from the file.")] = 50,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write each row's measures.")] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    reference: shared.Reference = None,
) -> None:
    """Check the values against the true Shapley values."""
    from viashap.cli.reviewing import run_audit

    run_audit(
        model, data, rows, output, reference, FileOptions(encoding, separator, no_header, sheet, decimal, date_order)
    )


@app.command()
def report(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")] = Path("report.html"),
    target: Annotated[Names, Option("--target", "-t", metavar="COLUMN", help="By default, as in fit.")] = None,
    segment: Annotated[str | None, Option(metavar="COLUMN", help="Show performance for each of its values.")] = None,
    compare: Annotated[Path | None, Option(help="A second table, whose drift from DATA is shown.")] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    reference: shared.Reference = None,
    protected: Annotated[Names, Option(metavar="COLUMN", help="Compare its groups for fairness. Repeatable.")] = None,
    cutoff: Annotated[float | None, Option(help="Approve rows whose prediction is at most this.")] = None,
    challenger: Annotated[Path | None, Option(metavar="MODEL", help="A second model file, to compare with.")] = None,
    of_class: Annotated[str | None, Option("--class", help="The one class or target to report on.")] = None,
    exposure: shared.Exposure = None,
) -> None:
    """Write a validation report, as one HTML file."""
    from viashap.cli.reviewing import run_report

    options = FileOptions(encoding, separator, no_header, sheet, decimal, date_order)
    choices = {"segment": segment, "protected": protected or [], "cutoff": cutoff, "output": of_class}
    run_report(model, data, output, target, compare, challenger, exposure, reference, options, choices)


@app.command()
def scorecard(
    model: shared.ModelPath,
    base_points: BasePoints = None,
    base_odds: BaseOdds = None,
    points_to_double: PointsToDouble = None,
    good: Good = None,
) -> None:
    """Print a scorecard's tables of bins and points."""
    from viashap.cli.paths import load_model

    print(load_model(model).scorecard(base_points, base_odds, points_to_double, good))


@app.command()
def counterfactual(
    model: shared.ModelPath,
    data: shared.DataPath,
    at_most: Annotated[float | None, Option(help="The probability, or prediction, to get down to.")] = None,
    at_least: Annotated[float | None, Option(help="The probability, or prediction, to get up to.")] = None,
    fixed: Annotated[Names, Option(metavar="COLUMN", help="Never change it. Repeatable.")] = None,
    increasing: Annotated[Names, Option(metavar="COLUMN", help="It may only rise. Repeatable.")] = None,
    decreasing: Annotated[Names, Option(metavar="COLUMN", help="It may only fall. Repeatable.")] = None,
    allow: Annotated[
        Names, Option(metavar="COLUMN=CELLS", help="A range, as in age=18..65, or one level. Repeatable.")
    ] = None,
    count: Annotated[int, Option(min=1, help="The most counterfactuals for each row.")] = 3,
    max_changes: Annotated[int | None, Option(min=1, help="The most columns that one may change.")] = None,
    of_class: Annotated[str | None, Option("--class", help="The class or target that the threshold is for.")] = None,
    output: shared.TableOutput = None,
    ids: shared.Ids = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
) -> None:
    """Write the smallest changes that carry rows across a threshold."""
    from viashap.cli.counterfactuals import Limits, run_counterfactual

    options = FileOptions(encoding, separator, no_header, sheet, decimal, date_order)
    limits = Limits(fixed or [], increasing or [], decreasing or [], allow or [])
    goal = {"at_most": at_most, "at_least": at_least, "output": of_class}
    run_counterfactual(model, data, output, ids or [], options, limits, goal, count, max_changes)


@app.command()
def export(
    model: shared.ModelPath,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .onnx, .sql or .xlsx file. By default, the model's name with .onnx."),
    ] = None,
    reference: shared.Reference = None,
    table: Annotated[str | None, Option(help="The table that the SQL reads. By default, data.")] = None,
    dialect: Annotated[
        Literal["duckdb", "postgres", "sqlite", "snowflake", "bigquery", "spark"] | None,
        Option(help="Of the SQL. By default, duckdb."),
    ] = None,
    ids: shared.Ids = None,
    base_points: BasePoints = None,
    base_odds: BaseOdds = None,
    points_to_double: PointsToDouble = None,
    good: Good = None,
    exposure: Annotated[
        str | None,
        Option(metavar="COLUMN|NUMBER", help="Each row's, in the SQL. By default, the column that fit was given."),
    ] = None,
) -> None:
    """Write the model as one ONNX graph, or a scorecard as SQL or a workbook."""
    from viashap.cli.exporting import run_export

    scaling = {"base_points": base_points, "base_odds": base_odds, "points_to_double": points_to_double, "good": good}
    sql = {"table": table, "dialect": dialect, "id": ids or None, "exposure": exposure}
    run_export(model, output or model.with_suffix(".onnx"), reference, sql, scaling)
