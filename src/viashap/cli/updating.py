"""`viashap update`."""

from dataclasses import dataclass
from pathlib import Path

from viashap.cli.choices import exposure_in
from viashap.cli.held_out import print_validation
from viashap.cli.known_rows import check_cells, read_outcomes, target_names
from viashap.cli.paths import check_output, load_model
from viashap.cli.training_data import read_subjects, read_weights
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.notices import InputError
from viashap.serving.side_columns import SideColumns, read_exposure


@dataclass(frozen=True, kw_only=True)
class UpdateRequest:
    model: Path
    data: Path
    output: Path
    options: FileOptions
    targets: list[str]
    ids: list[str]
    groups: str | None
    weight: str | None
    exposure: str | None
    threads: int | None


def run_update(request: UpdateRequest) -> None:
    check_output(request.output, request.model, request.data)
    model = load_model(request.model).set_params(n_jobs=request.threads, verbose=False)
    encoder = model.model_.encoder
    loss = model.model_.loss
    if request.exposure is not None and loss.exposure_name is None:
        raise InputError("This model was fitted without an exposure, so an update takes none. Leave out --exposure.")

    with TableFile.open(request.data, encoder.names, request.options) as file:
        targets = file.find(target_names(loss, request.targets))
        groups = None if request.groups is None else file.find([request.groups])[0]
        weight = None if request.weight is None else file.find([request.weight])[0]
        side = SideColumns(tuple(file.find(request.ids)), exposure_in(file, model, request.exposure))
        rows = file.read(encoder.columns, [*targets, *side.names, *filter(None, [groups, weight])])
        check_cells(file, rows.X, encoder.columns)
        X = rows.X
        if loss.exposure_name is not None:
            X = X.assign(**{loss.exposure_name: read_exposure(file, rows.passed, side.exposure)})
        y = read_outcomes(loss, file, rows.passed[targets])
        weights = None if weight is None else read_weights(file, rows.passed[weight])
        subjects = read_subjects(file, rows.passed, groups, list(side.ids))
        print(f"Read {len(X):,} new rows of {file.name}.", flush=True)
        with file.locating(X):
            updated = model.updated(X, y, weights, subjects)

    updated.save(request.output)
    print_validation(updated)
    print(
        f"Wrote {request.output}. To see what changed: viashap compare {request.model} {request.output} {request.data}"
    )
