"""The commands that review or export a model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option, Typer

from viashap.cli import options as shared
from viashap.cli.options import CHECK_FAILED, Names, reads_files
from viashap.io.options import FileOptions

app = Typer()


@app.command()
@reads_files
def audit(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write each row's measures.")] = None,
    rows: Annotated[int, Option(min=1, help="Rows to check, drawn at random from the file.")] = 50,
    reference: shared.Reference = None,
    *,
    options: FileOptions,
) -> None:
    """Check the values against the true Shapley values. A failed audit exits with 3."""
    from viashap.cli.auditing import run_audit

    if not run_audit(model, data, rows, output, reference, options).passed:
        raise Exit(CHECK_FAILED)


@app.command()
@reads_files
def report(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")] = Path("report.html"),
    target: shared.Targets = None,
    exposure: shared.Exposure = None,
    weight: shared.Weight = None,
    of_class: Annotated[str | None, Option("--class", help="The one class or target to report on.")] = None,
    reference: shared.Reference = None,
    segment: Annotated[str | None, Option(metavar="COLUMN", help="Show performance for each of its values.")] = None,
    protected: Annotated[Names, Option(metavar="COLUMN", help="Compare its groups for fairness. Repeatable.")] = None,
    cutoff: Annotated[float | None, Option(help="Approve rows whose risk is at most this.")] = None,
    good: shared.Good = None,
    compare: Annotated[Path | None, Option(help="A second table, whose drift from DATA is shown.")] = None,
    challenger: Annotated[Path | None, Option(metavar="MODEL", help="A second model file, to compare with.")] = None,
    *,
    options: FileOptions,
) -> None:
    """Write a validation report, as one HTML file."""
    from viashap.cli.reporting import ReportRequest, run_report

    request = ReportRequest(
        model=model,
        data=data,
        output=output,
        options=options,
        targets=target or [],
        exposure=exposure,
        weight=weight,
        of_class=of_class,
        reference=reference,
        segment=segment,
        protected=protected or [],
        cutoff=cutoff,
        good=good,
        compare=compare,
        challenger=challenger,
    )
    run_report(request)


@app.command()
def scorecard(
    model: shared.ModelPath,
    good: shared.Good = None,
    base_points: shared.BasePoints = None,
    base_odds: shared.BaseOdds = None,
    points_to_double: shared.PointsToDouble = None,
    whole_points: Annotated[
        Path | None, Option(metavar="NEW_MODEL", help="Round all points to whole ones, and write that model here.")
    ] = None,
) -> None:
    """Print a scorecard's tables of bins and points."""
    from viashap.cli.paths import check_output, load_model

    check_output(whole_points, model)
    fitted = load_model(model)
    if whole_points is not None:
        fitted = fitted.with_whole_points(base_points, base_odds, points_to_double, good)
        fitted.save(whole_points)
    print(fitted.scorecard(base_points, base_odds, points_to_double, good))


@app.command()
@reads_files
def counterfactual(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: shared.TableOutput = None,
    ids: shared.Ids = None,
    at_most: Annotated[float | None, Option(help="The probability, or prediction, to get down to.")] = None,
    at_least: Annotated[float | None, Option(help="The probability, or prediction, to get up to.")] = None,
    of_class: Annotated[str | None, Option("--class", help="The class or target that the threshold is for.")] = None,
    fixed: Annotated[Names, Option(metavar="COLUMN", help="Never change it. Repeatable.")] = None,
    increasing: Annotated[Names, Option(metavar="COLUMN", help="It may only rise. Repeatable.")] = None,
    decreasing: Annotated[Names, Option(metavar="COLUMN", help="It may only fall. Repeatable.")] = None,
    allow: Annotated[
        Names, Option(metavar="COLUMN=CELLS", help="A range, as in age=18..65, or one level. Repeatable.")
    ] = None,
    count: Annotated[int, Option(min=1, help="The most counterfactuals for each row.")] = 3,
    max_changes: Annotated[int | None, Option(min=1, help="The most columns that one may change.")] = None,
    *,
    options: FileOptions,
) -> None:
    """Write the smallest changes that carry rows across a threshold."""
    from viashap.cli.counterfactuals import Question, run_counterfactual

    question = Question(
        at_most=at_most,
        at_least=at_least,
        of_class=of_class,
        fixed=fixed or [],
        increasing=increasing or [],
        decreasing=decreasing or [],
        allow=allow or [],
        count=count,
        max_changes=max_changes,
    )
    run_counterfactual(model, data, output, ids or [], options, question)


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
    exposure: shared.Exposure = None,
    top: shared.Top = None,
    of_class: shared.ReasonClass = None,
    direction: shared.Direction = "both",
    labels: shared.Labels = None,
    exclude: shared.Exclude = None,
    good: shared.Good = None,
    base_points: shared.BasePoints = None,
    base_odds: shared.BaseOdds = None,
    points_to_double: shared.PointsToDouble = None,
) -> None:
    """Write the model as one ONNX graph, or a scorecard as SQL or a workbook."""
    from viashap.cli.choices import ReasonChoices, Scaling
    from viashap.cli.exporting import QueryChoices, run_export

    query = QueryChoices(table, dialect, ids, exposure, ReasonChoices(top, of_class, direction, labels, exclude))
    scaling = Scaling(base_points, base_odds, points_to_double, good)
    run_export(model, output or model.with_suffix(".onnx"), reference, query, scaling)
