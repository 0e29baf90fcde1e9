"""`viashap export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viashap.cli.choices import ReasonChoices, Scaling, number_or_text
from viashap.cli.paths import check_output, load_model
from viashap.cli.references import follow_reference, reference_path
from viashap.estimators.tabular import TabularEstimator
from viashap.io.atomic import replacing
from viashap.io.options import FileOptions
from viashap.model.exact import ScorecardModel
from viashap.notices import InputError


@dataclass(frozen=True)
class QueryChoices:
    table: str | None
    dialect: str | None
    ids: list[str] | None
    exposure: str | None
    reasons: ReasonChoices


def run_export(model_path: Path, output: Path, reference: str | None, query: QueryChoices, scaling: Scaling) -> None:
    suffix = output.suffix.lower() or ".onnx"
    _check_flags(output, suffix, reference, query, scaling)
    check_output(output, model_path, reference_path(reference), query.reasons.labels)
    model = follow_reference(load_model(model_path), reference, FileOptions())
    if suffix != ".onnx" and not isinstance(model.model_, ScorecardModel):
        raise InputError(
            f"Only a scorecard can be written as {suffix}. Fit one with --backbone scorecard, or write this model as "
            "ONNX: the name must end in .onnx."
        )
    if suffix == ".sql":
        _write_query(model, output, query, scaling)
        return
    if suffix == ".onnx":
        model.to_onnx(output)
    else:
        model.scorecard(**vars(scaling)).to_excel(output)
    print(f"Wrote {output}.")


def _check_flags(output: Path, suffix: str, reference: str | None, query: QueryChoices, scaling: Scaling) -> None:
    if suffix not in (".onnx", ".sql", ".xlsx"):
        raise InputError(f"Cannot write {output}: the name must end in .onnx for ONNX, or in .sql or .xlsx.")
    if suffix != ".sql":
        flags = {"table": query.table, "dialect": query.dialect, "id": query.ids, "exposure": query.exposure}
        _refuse_given(flags | {"top": query.reasons.top}, ".sql")
    if suffix == ".onnx":
        _refuse_given(vars(scaling), ".sql or .xlsx")
    if suffix == ".xlsx" and reference is not None:
        raise InputError("A workbook holds points, which no reference changes. Leave out --reference.")


def _refuse_given(flags: dict[str, Any], endings: str) -> None:
    given = [name for name, choice in flags.items() if choice is not None]
    if given:
        raise InputError(f"--{given[0].replace('_', '-')} is for an output whose name ends in {endings}.")


def _write_query(model: TabularEstimator, output: Path, query: QueryChoices, scaling: Scaling) -> None:
    table = "data" if query.table is None else query.table
    dialect = query.dialect or "duckdb"
    exposure = None if query.exposure is None else number_or_text(query.exposure)
    text = model.to_sql(table, dialect, query.ids, exposure, card=scaling.card(model), **query.reasons.arguments())
    with replacing(output) as draft:
        draft.write_bytes(f"{text}\n".encode())
    print(f"Wrote {output}, a {dialect} query on the table {table}.")
