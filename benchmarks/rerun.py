"""Measure again what is older than a commit. Stop it at any time: the same command goes on from there.

    python -m benchmarks.rerun --data FOLDER --since COMMIT arena suite

The folder holds the folders `arena`, `forward`, `tabular`, `practice` and `raw`. A job first deletes those of its
records whose commit does not contain COMMIT. Jobs take one core each, but for `two_cores`. Redraw the pages afterwards.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.machine import ROOT
from benchmarks.recording import RECORDS, Records
from benchmarks.tabular_models import DEFAULTS, FASTSHAP, PAPER_BACKBONES, VARIANTS

Record = dict[str, Any]

_PUBLISHED = (*PAPER_BACKBONES, "tabnet", "paper_kan_beta_0")
_ABLATED = "abalone ada_prior phoneme satellite telco_customer_churn bank32nh"  # the fewest for Wilcoxon's test
_STUDY = "tabular --data {data}/tabular"
_SEEDS = "--seeds 3 --large-seeds 1"


@dataclass(frozen=True)
class Step:
    """A command of `benchmarks`, and the records that are its own."""

    command: str
    files: Sequence[str]
    owns: Callable[[Record], bool] = lambda _: True
    resumes: bool = True  # otherwise it measures all its records anew whenever it is run


def _where(field: str, values: Iterable[str]) -> Callable[[Record], bool]:
    chosen = set(values)
    return lambda record: record[field] in chosen


def _parts(command: str, field: str, parts: str) -> list[Step]:
    file = command.split()[0]
    return [Step(f"{command} --{field}s {part}", [file], _where(field, [part]), False) for part in parts.split()]


JOBS = {
    "arena": [Step("arena --data {data}/arena", ["arena", "arena_explain"])],
    "forward": [
        Step("forward --data {data}/forward", ["forward"]),
        Step("forward --data {data}/forward --updates", ["updates"]),
    ],
    "suite": [Step("suite --data {data}/tabular", ["suite"], _where("model", ["exact"]))],
    "pricing": [Step("pricing --data {data}/practice", ["pricing"])],
    "columns": [Step("raw_columns --data {data}/practice --arena {data}/arena", ["raw_columns"])],
    "explanations": [
        Step("references --data {data}/arena", ["references"]),
        Step("fidelity --data {data}/tabular", ["fidelity"]),
        *_parts("ground_truth --data {data}/tabular", "check", "coverage speed cost agreement"),
        Step("sureness --data {data}/arena", ["sureness"]),
    ],
    "features": [
        Step("intervals --data {data}/tabular --arena {data}/arena", ["intervals"]),
        Step("constraints --data {data}/arena --visits {data}/practice/pbcseq.parquet", ["constraints"]),
        Step("calibration --data {data}/tabular", ["calibration"], resumes=False),
        Step("fairness {data}/practice/hmda.parquet", ["fairness"], resumes=False),
        Step("raw_files --data {data}/raw", ["raw_files"]),
        Step("report", ["report"], resumes=False),
        Step("monitoring --data {data}/arena", ["monitoring"]),
    ],
    "scorecard": [
        Step("counterfactuals --data {data}/arena", ["counterfactuals"]),
        Step("scorecard --data {data}/arena", ["scorecard", "sql"]),
        Step("scorecard_peers --data {data}", ["scorecard_noise", "scorecard_optbinning", "scorecard_glum"]),
    ],
    "costs": [
        *_parts("speed --data {data}/tabular", "part", "step explain kernels population many_rows cold_start one_row"),
        Step("file_speed", ["file_speed"], resumes=False),
        *_parts("growth", "part", "rows columns"),
        *_parts("memory", "part", "shapes streaming"),
    ],
    "woodelf": _parts("speed --data {data}/tabular", "part", "whole_population"),
    "two_cores": [*_parts("growth", "part", "ranks"), *_parts("memory", "part", "cluster")],
    "study_published": [
        Step(
            f"{_STUDY} {_SEEDS} --models {' '.join(_PUBLISHED)}",
            ["study"],
            # The ablations go too, or an old arm would be compared with a new published setting.
            _where("model", [*_PUBLISHED, FASTSHAP["paper_kan"], *(name for name in VARIANTS if "paper" in name)]),
        )
    ],
    "study_defaults": [
        Step(
            f"{_STUDY} --seeds 1 --models kan --tables {_ABLATED}",
            ["study"],
            _where("model", [*DEFAULTS, FASTSHAP["kan"]]),
        ),
        Step(f"{_STUDY} {_SEEDS} --no-fastshap --models {' '.join(DEFAULTS)}", ["study"], _where("model", DEFAULTS)),
    ],
    "study_ablations": [
        Step(
            f"{_STUDY} --seeds 1 --ablations --tables {_ABLATED}",
            ["study"],
            _where("model", [*VARIANTS, "paper_kan", "kan"]),
        )
    ],
}


@cache
def contains(commit: str | None, since: str, root: Path = ROOT) -> bool:
    """False too for a commit that is unknown here."""
    command = ["git", "-C", str(root), "merge-base", "--is-ancestor", since, (commit or "").removesuffix("+")]
    return bool(commit) and subprocess.run(command, capture_output=True).returncode == 0


def make_way(step: Step, is_current: Callable[[Record], bool], folder: Path = RECORDS) -> bool:
    """Delete the step's outdated records, and tell whether it has anything left to do."""
    has_current = False
    for records in (Records(folder / f"{name}.jsonl", ()) for name in step.files):
        found = records.read()
        kept = [record for record in found if not step.owns(record) or is_current(record)]
        has_current |= any(map(step.owns, kept))
        if len(kept) < len(found):  # another job may be adding to the file
            records.rewrite(kept)
    return step.resumes or not has_current


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=JOBS, metavar="JOB", help=f"of {', '.join(JOBS)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--since", required=True, metavar="COMMIT", help="give the same one each time, so not HEAD")
    options = parser.parse_args(arguments)
    if not contains("HEAD", options.since):
        parser.error(f"--since must be this commit or an earlier one, and {options.since} is not.")
    if lacking := [name for name in ("arena", "tabular", "practice", "raw") if not (options.data / name).is_dir()]:
        parser.error(f"{options.data} lacks the folders {', '.join(lacking)}.")
    for job in options.jobs:
        threads = {} if job == "two_cores" else {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
        for step in JOBS[job]:
            if make_way(step, lambda record: contains(record.get("commit"), options.since)):
                module, *words = (word.format(data=options.data.resolve()) for word in step.command.split())
                command = [sys.executable, "-m", f"benchmarks.{module}", *words]
                subprocess.run(command, cwd=ROOT, env=os.environ | threads, check=True)


if __name__ == "__main__":
    main()
