"""`viashap fit`, `explain` and `report` on four public files, as their publishers saved them.

    python -m benchmarks.raw_files --data FOLDER

It rewrites `records/raw_files.jsonl`.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.recording import RECORDS, Records

# The target, and the flags that every command needs.
FILES = {
    "Telco-Customer-Churn.csv": ("Churn", []),
    "titanic.csv": ("Survived", []),
    "bank-additional.csv": ("y", []),
    "adult.data": ("15", ["--no-header"]),
}


def viashap(*arguments: Any) -> str:
    return subprocess.check_output([sys.executable, "-m", "viashap", *arguments], encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=f"a folder with {', '.join(FILES)}")
    data, records = parser.parse_args().data, Records(RECORDS / "raw_files.jsonl", ("file",))
    for name, (target, flags) in FILES.items():
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.viashap")
            printed = viashap("fit", data / name, "--target", target, "--holdout", "0.2", "-o", model, *flags)
            viashap("explain", model, data / name, "-o", Path(folder, "values.csv"), *flags)
            viashap("report", model, data / name, "-o", Path(folder, "report.html"), *flags)
        [(rows, auc)] = re.findall(r"On ([\d,]+) held-out rows: AUC (\d\.\d+)", printed)
        records.discard(file=name)
        records.add(file=name, held_out_rows=int(rows.replace(",", "")), auc=float(auc))


if __name__ == "__main__":
    main()
