"""`viashap export`."""

from pathlib import Path
from typing import Any

from viashap.cli.paths import check_output, load_model, reference_path
from viashap.cli.scoring import follow_reference
from viashap.io.atomic import replacing
from viashap.io.options import FileOptions
from viashap.notices import InputError
from viashap.review.card_tables import is_scorecard


def run_export(
    model_path: Path, output: Path, reference: str | None, sql: dict[str, Any], scaling: dict[str, Any]
) -> None:
    """`sql` and `scaling` hold the options of one format each, with None for those not given."""
    suffix = output.suffix.lower() or ".onnx"
    if suffix not in (".onnx", ".sql", ".xlsx"):
        raise InputError(f"Cannot write {output}: the name must end in .onnx for ONNX, or in .sql or .xlsx.")
    for own, options in (".sql", sql), (".xlsx", scaling):
        for name in (name for name, given in options.items() if given is not None and own != suffix):
            raise InputError(f"--{name.replace('_', '-')} is for an output whose name ends in {own}.")
    if suffix == ".xlsx" and reference is not None:
        raise InputError("A workbook holds points, which no reference changes. Leave out --reference.")
    check_output(output, model_path, reference_path(reference))
    model, detail = follow_reference(load_model(model_path), reference, FileOptions()), ""
    if suffix == ".onnx":
        model.to_onnx(output)
    elif not is_scorecard(model.model_):
        raise InputError(
            f"Only a scorecard can be written as {suffix}. Fit one with --backbone scorecard, or write this model as "
            "ONNX: the name must end in .onnx."
        )
    elif suffix == ".xlsx":
        model.scorecard(**scaling).to_excel(output)
    else:
        table, dialect = "data" if sql["table"] is None else sql["table"], sql["dialect"] or "duckdb"
        query = model.to_sql(table, dialect, sql["id"], _number_or_name(sql["exposure"]))
        with replacing(output) as draft:
            draft.write_bytes(f"{query}\n".encode())
        detail = f", a {dialect} query on the table {table}"
    print(f"Wrote {output}{detail}.")


def _number_or_name(typed: str | None) -> float | str | None:
    try:
        return None if typed is None else float(typed)
    except ValueError:
        return typed
