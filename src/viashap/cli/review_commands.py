"""The arguments and help of the commands that review or export a model."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from viashap.cli import options as shared
from viashap.notices import InputError
from viashap.tables.files.options import FileOptions

app = Typer()

Names = list[str] | None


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
) -> None:
    """Write a validation report, as one HTML file."""
    from viashap.cli.reviewing import run_report

    options = FileOptions(encoding, separator, no_header, sheet, decimal, date_order)
    run_report(model, data, output, target, segment, compare, reference, options)


@app.command()
def export(
    model: shared.ModelPath,
    output: Annotated[Path | None, Option("--output", "-o", help="By default, the model's name with .onnx.")] = None,
    reference: shared.Reference = None,
) -> None:
    """Write the model as one ONNX graph."""
    from viashap.cli.paths import check_output, load_model, reference_path
    from viashap.cli.scoring import follow_reference

    output = output or model.with_suffix(".onnx")
    if output.suffix.lower() not in (".onnx", ""):
        raise InputError(f"Cannot write {output}: export writes ONNX alone, so the name must end in .onnx.")
    check_output(output, model, reference_path(reference))
    follow_reference(load_model(model), reference, FileOptions()).to_onnx(output)
