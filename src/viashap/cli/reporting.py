"""`viashap report`."""

from dataclasses import dataclass
from pathlib import Path

from viashap.cli.choices import exposure_in
from viashap.cli.known_rows import check_cells, read_outcomes, read_whole, target_names
from viashap.cli.paths import check_output, load_model
from viashap.cli.references import follow_reference, reference_path
from viashap.cli.training_data import read_weights
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.serving.side_columns import SideColumns, read_exposure


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    model: Path
    data: Path
    output: Path
    options: FileOptions
    targets: list[str]
    exposure: str | None
    weight: str | None
    of_class: str | None
    reference: str | None
    segment: str | None
    protected: list[str]
    cutoff: float | None
    good: str | None
    compare: Path | None
    challenger: Path | None


def run_report(request: ReportRequest) -> None:
    from viashap.report import write_report

    inputs = request.model, request.data, request.compare, request.challenger, reference_path(request.reference)
    check_output(request.output, *inputs)
    model = follow_reference(load_model(request.model), request.reference, request.options)
    challenger = None if request.challenger is None else load_model(request.challenger)
    encoder = model.model_.encoder
    targets = target_names(model.model_.loss, request.targets)
    grouping = [*filter(None, [request.segment]), *request.protected]

    with TableFile.open(request.data, encoder.names, request.options) as file:
        side = SideColumns(exposure=exposure_in(file, model, request.exposure))
        rows = file.read(encoder.columns, [*targets, *grouping, *side.names, *filter(None, [request.weight])])
        check_cells(file, rows.X, encoder.columns)
        y = read_outcomes(model.model_.loss, file, rows.passed[file.find(targets)])
        exposure = read_exposure(file, rows.passed, side.exposure)
        weights = None if request.weight is None else read_weights(file, rows.passed[file.find([request.weight])[0]])
        X = rows.X
        for name in grouping:
            if name not in X:
                X = X.join(file.interpret(rows.passed[file.find([name])].set_axis([name], axis=1), {name: None}))
    X = X.set_axis(rows.positions + 1)
    if challenger is not None:  # it may read columns that the model does not
        own = read_whole(challenger, request.data, request.options)
        X = X.assign(**{name: own[name].to_numpy() for name in own if name not in X})

    write_report(
        model,
        X,
        y,
        request.output,
        segment=request.segment,
        compare=None if request.compare is None else read_whole(model, request.compare, request.options),
        output=request.of_class,
        protected=X[list(dict.fromkeys(request.protected))] if request.protected else None,
        cutoff=request.cutoff,
        good=request.good,
        challenger=challenger,
        exposure=exposure,
        sample_weight=weights,
    )
    print(f"Wrote {request.output}.")
