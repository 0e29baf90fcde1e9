"""`viashap predict` and `viashap explain`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from viashap.cli.choices import ReasonChoices, Scaling, column_or_number, exposure_in, number_or_text
from viashap.cli.paths import check_output, load_model
from viashap.cli.references import follow_reference, reference_path
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile, is_parquet
from viashap.io.writer import check_table_name, write_table
from viashap.notices import InputError
from viashap.serving.batches import UnseenCells, scored_batches
from viashap.serving.cluster import connect, write_partitions
from viashap.serving.results import Tabulate, prediction_table, reason_table, value_table
from viashap.serving.side_columns import SideColumns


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
    exposure: str | None  # in place of the column that the model names
    after: str | None = None

    def predict(self, scaling: Scaling, coverage: float | None, times: list[str], median: bool) -> None:
        model = self._load()
        loss = model.model_.loss
        if coverage is not None and (loss.has_classes or loss.is_survival):
            raise InputError("--coverage gives an interval around a regressor's prediction, and this is no regressor.")
        if (times or median or self.after is not None) and not loss.is_survival:
            raise InputError("--time, --median and --after are for a survival model, which fit makes with --event.")
        if self.after is not None and not (times or median):
            raise InputError("--after says when the times of --time and --median begin. Add one of them.")
        different_times = list(dict.fromkeys(map(number_or_text, times)))
        card = scaling.card(model)
        self._write(
            model, partial(prediction_table, card=card, coverage=coverage, times=different_times, median=median)
        )

    def explain(self, reference: str | None, reasons: ReasonChoices, spread: bool) -> None:
        if reasons.top is None and spread:
            raise InputError("--spread says how sure each of a row's reasons is. Add --top, as in --top 4.")
        model = follow_reference(self._load(reference_path(reference), reasons.labels), reference, self.options)
        if model.fidelity_ is not None:
            print(f"{model.fidelity_}.", file=sys.stderr)
        if reasons.top is None:
            self._write(model, value_table)
        else:
            self._write(model, partial(reason_table, spread=spread, **reasons.arguments()), has_predictions=False)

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

    def _write(self, model: TabularEstimator, tabulate: Tabulate, has_predictions: bool = True) -> None:
        unseen = UnseenCells(model)
        with TableFile.open(self.data, model.model_.encoder.names, self.options) as file:
            side = SideColumns(
                ids=tuple(dict.fromkeys(file.find(self.ids))),
                exposure=exposure_in(file, model, self.exposure) if has_predictions else None,
                after=column_or_number(file, self.after),
            )
            if self.output is not None and self._is_on_cluster:
                with connect(self.scheduler, self.workers) as client:
                    write_partitions(client, model, self.data, self.output, tabulate, side, unseen)
            else:
                write_table(with_progress(scored_batches(model, file, tabulate, side, unseen)), self.output)
        unseen.warn()


def with_progress(tables: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    with tqdm(unit=" lines", unit_scale=True, disable=None, delay=1, leave=False) as bar:
        for table in tables:
            yield table
            bar.update(len(table))
