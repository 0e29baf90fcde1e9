"""`viashap predict` and `viashap explain`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from viashap.cli.paths import check_output, load_model, reference_path
from viashap.cli.training_data import check_cells
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile, is_parquet
from viashap.io.writer import check_table_name, write_table
from viashap.notices import InputError


@dataclass(frozen=True)
class Scoring:
    model: Path
    data: Path
    output: Path | None
    options: FileOptions
    ids: list[str]
    scheduler: str | None
    workers: int | None
    threads: int | None
    exposure: str | None = None  # in place of the column that the model names

    def predict(self, coverage: float | None = None, times: list[float] | None = None) -> None:
        model = self._load()
        from viashap.serving.results import prediction_table

        if coverage is not None and not hasattr(model, "predict_interval"):
            raise InputError("--coverage gives an interval around a regressor's prediction, and this is no regressor.")
        if times and not hasattr(model, "predict_survival"):
            raise InputError("--time is for a survival model, which fit makes with --event.")
        self._write(model, partial(prediction_table, coverage=coverage, times=list(dict.fromkeys(times or []))))

    def explain(
        self,
        reference: str | None,
        top: int | None,
        output: str | None,
        direction: str,
        labels: Path | None,
        exclude: list[str] | None,
        spread: bool,
    ) -> None:
        if top is None and (output is not None or direction != "both" or labels is not None or exclude):
            raise InputError(
                "--class, --direction, --labels and --exclude choose among a row's reasons. Add --top, as in --top 4."
            )
        if top is None and spread:
            raise InputError("--spread says how sure each of a row's reasons is. Add --top, as in --top 4.")
        model = self._load(reference_path(reference), labels)
        from viashap.serving.results import reason_table, value_table

        # Rows that are named on the spot add no column, as the tables of earlier releases had none.
        is_named = reference_path(reference) is None and (reference is not None or model.model_.reference is not None)
        choices = {
            "top": top,
            "output": output,
            "direction": direction,
            "labels": _read_labels(labels),
            "exclude": exclude,
            "spread": spread,
        }
        tabulate = value_table if top is None else partial(reason_table, **choices)
        model = follow_reference(model, reference, self.options)
        self._write(model, partial(tabulate, names_reference=is_named), has_predictions=top is None)
        if sys.stderr.isatty():
            print(f"The values are measured from {model.model_.base_name}.", file=sys.stderr)

    @property
    def _is_on_cluster(self) -> bool:
        return self.scheduler is not None or self.workers is not None

    def _load(self, *other_inputs: Path | None) -> TabularEstimator:
        check_output(self.output, self.model, self.data, *other_inputs, is_folder=self._is_on_cluster)
        if not self._is_on_cluster:
            check_table_name(self.output)
        elif self.scheduler is not None and self.workers is not None:
            raise InputError("--scheduler joins a cluster and --workers starts one. Pass just one of them.")
        elif self.output is None or (self.data.exists() and not is_parquet(self.data)):
            raise InputError("A cluster reads Parquet, and writes a folder of it. Pass Parquet, and -o FOLDER.")
        return load_model(self.model).set_params(n_jobs=self.threads)

    def _write(self, model: TabularEstimator, tabulate: Any, has_predictions: bool = True) -> None:
        from viashap.serving.batches import UnseenCells, scored_batches
        from viashap.serving.cluster import connect, write_partitions
        from viashap.serving.exposure import exposure_column

        unseen = UnseenCells(model)
        with TableFile.open(self.data, model.model_.encoder.names, self.options) as file:
            asked = self.exposure and file.find([self.exposure])[0]
            exposure = exposure_column(model, file.source.names, file.name, asked) if has_predictions else None
            if self.output is not None and self._is_on_cluster:
                with connect(self.scheduler, self.workers) as client:
                    write_partitions(client, model, self.data, self.output, tabulate, self.ids, unseen, exposure)
            else:
                tables = scored_batches(model, file, tabulate, self.ids, unseen, exposure)
                write_table(_with_progress(tables), self.output)
        unseen.warn()


def follow_reference(model: TabularEstimator, reference: str | None, options: FileOptions) -> TabularEstimator:
    """The model, measured from `--reference` if that is given."""
    if reference is None:
        return model
    path = reference_path(reference)
    return model.set_reference(reference if path is None else read_whole(model, path, options))


def read_whole(model: TabularEstimator, path: Path, options: FileOptions) -> pd.DataFrame:
    encoder = model.model_.encoder
    with TableFile.open(path, encoder.names, options) as file:
        X = file.read(encoder.columns).X
        check_cells(file, X, encoder.columns)
    return X


def _with_progress(tables: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    with tqdm(unit=" lines", unit_scale=True, disable=None, delay=1, leave=False) as bar:
        for table in tables:
            yield table
            bar.update(len(table))


def _read_labels(path: Path | None) -> Any:
    try:
        return path and json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f'{path} is not JSON such as {{"dti": "Debt ratio"}}: {error}') from None
