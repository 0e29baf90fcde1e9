"""`viashap audit`."""

from pathlib import Path

import numpy as np
import pandas as pd

from viashap.cli.known_rows import check_cells
from viashap.cli.paths import check_output, load_model
from viashap.cli.references import follow_reference, reference_path
from viashap.explanation.audit import Audit
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.io.writer import check_table_name, write_table
from viashap.tables.encoder import Encoder


def run_audit(
    model_path: Path, data: Path, rows: int, output: Path | None, reference: str | None, options: FileOptions
) -> Audit:
    check_output(output, model_path, data, reference_path(reference))
    check_table_name(output)
    model = follow_reference(load_model(model_path), reference, options)
    audit = model.audit(_draw_rows(model.model_.encoder, data, rows, options))
    print(audit)
    if output is not None:
        write_table([audit.to_frame().reset_index(names="row")], output)
    return audit


def _draw_rows(encoder: Encoder, data: Path, count: int, options: FileOptions) -> pd.DataFrame:
    """An even draw from a file of any length, indexed by row number from 1. The rows with the least tickets stay."""
    generator = np.random.default_rng(0)
    drawn = None
    tickets = np.zeros(0)
    with TableFile.open(data, encoder.names, options) as file:
        for batch in file.batches(encoder.columns):
            check_cells(file, batch.X, encoder.columns)
            drawn = pd.concat([drawn, batch.X.set_axis(batch.positions + 1)])
            tickets = np.append(tickets, generator.random(len(batch.X)))
            kept = np.sort(np.argsort(tickets)[:count])
            drawn = drawn.iloc[kept]
            tickets = tickets[kept]
    return drawn
