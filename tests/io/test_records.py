import csv
import io

import numpy as np

from viashap.io.records import read_records


def test_random_text_is_parted_as_pythons_csv_parts_it():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        lines = list(io.StringIO("".join(rng.choice([*'ab,,"" \n', "\r\n", "\r"], 14)), newline=""))
        reader = csv.reader(lines, skipinitialspace=True)
        expected = [(row, reader.line_num) for row in reader]
        assert [(record.cells, record.last_line) for record in read_records(lines, ",", 1)] == expected
