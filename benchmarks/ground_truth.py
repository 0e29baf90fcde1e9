"""The ground truth itself: KernelSHAP's bias, coverage and speed, and the audit's cost and agreement.

python -m benchmarks.ground_truth --data FOLDER [--checks coverage speed cost agreement]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm, spearmanr
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import cosine_similarity

from benchmarks.datasets import load_split
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier, games

Results = Iterator[dict[str, Any]]

_BACKBONES = ("exact", "kan")
_EPOCHS = 10  # enough for a model with real interactions; none of this depends on its accuracy
_AUDIT = """
import sys, time, pandas, viashap
model, rows = viashap.load(sys.argv[1]), pandas.read_parquet(sys.argv[2])
start = time.process_time()
audit = model.audit(rows)
print(time.process_time() - start, audit.n_coalitions, int(audit.converged))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def coverage(data: Path | None, seeds: int = 500) -> Results:
    """Against enumeration, at a fixed cost and under the stopping rule. Worths are looked up, to afford many seeds."""
    model, rows = _fitted("exact", "magic_telescope", data, rows=10)
    players = rows.shape[1]
    powers = 2 ** np.arange(players)
    worth = _public_game(model, rows)(np.arange(2**players)[:, None] & powers > 0)
    truth = games.enumerate_shapley(lambda present: worth[present @ powers], players)
    for case, work in {"1,000 coalitions": {"tolerance": 0, "max_coalitions": 1000}, "stopping rule": {}}.items():
        errors, deviations = np.empty((2, seeds, *truth.shape))
        for seed, row in np.ndindex(seeds, len(rows)):
            estimate = games.kernel_shap(
                lambda present, row=row: worth[present @ powers, row], players, random_state=seed * 100 + row, **work
            )
            errors[seed, :, row], deviations[seed, :, row] = estimate.values - truth[:, row], estimate.std_errors
        yield {
            "case": case,
            "seeds": seeds,
            "values": truth.size,
            "coverage": round((np.abs(errors) < 1.96 * deviations).mean(), 4),
            "largest_bias_z": round(np.abs(errors.mean(0) / errors.std(0) * seeds**0.5).max(), 2),
            "z_by_chance": round(norm.isf(0.025 / truth.size), 2),  # the largest passes it once in 20 runs
        }


def speed(data: Path | None) -> Results:
    """The time in which each solver reaches the error that shap has with its default number of coalitions.

    Both call the model's public `decision_function`. Ours is timed with the fewest coalitions that do at least as well.
    """
    import shap

    for backbone in _BACKBONES:
        model, rows = _fitted(backbone, "bank32nh", data, rows=20)
        game, players = _public_game(model, rows), rows.shape[1]
        truth = model.explain(rows).values
        if backbone != "exact":
            truth = model.audit(rows, tolerance=0, max_coalitions=2**16, random_state=99).truth
        explainer = shap.KernelExplainer(model.decision_function, model.baseline_.to_numpy())
        explainer.shap_values(rows[:1], l1_reg=False, silent=True)
        np.random.seed(0)
        start = time.process_time()
        # Its default of l1_reg keeps 10 columns, which would only add to its error.
        theirs = explainer.shap_values(rows, l1_reg=False, silent=True)
        shap_seconds, shap_error = time.process_time() - start, _rms(theirs - truth)
        for count in np.geomspace(256, 65536, 33).astype(int).tolist():
            start = time.process_time()
            ours = games.kernel_shap(game, players, tolerance=0, max_coalitions=count, random_state=0).values.T
            seconds = time.process_time() - start
            if _rms(ours - truth) <= shap_error:
                break
        yield {
            "case": backbone,
            "shap": {"seconds": round(shap_seconds, 3), "error": shap_error, "coalitions": explainer.nsamples},
            "ours": {"seconds": round(seconds, 3), "error": _rms(ours - truth), "coalitions": count},
            "times_faster": round(shap_seconds / seconds, 1),
        }


def cost(data: Path | None) -> Results:
    """100 rows of 32 columns, in a process of its own, whose peak memory includes Python and torch. Linux only."""
    for backbone in _BACKBONES:
        model, rows = _fitted(backbone, "bank32nh", data, rows=100)
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "model.viashap"), Path(folder, "rows.parquet")
            model.save(paths[0])
            pd.DataFrame(rows).rename(columns=str).to_parquet(paths[1])
            output = subprocess.run([sys.executable, "-c", _AUDIT, *paths], stdout=subprocess.PIPE, check=True).stdout
        seconds, coalitions, converged, kilobytes = map(float, output.split())
        yield {
            "case": backbone,
            "seconds": round(seconds, 1),
            "peak_megabytes": round(kilobytes / 1024),
            "coalitions": int(coalitions),
            "converged": bool(converged),
        }


def agreement(data: Path | None) -> Results:
    """The audit's three figures, against those from shap's enumeration and SciPy's and scikit-learn's measures."""
    import shap

    for table, count in (("magic_telescope", 50), ("house_16h", 20)):
        model, rows = _fitted("kan", table, data, rows=count)
        audit, values = model.audit(rows), model.explain(rows).values
        explainer = shap.ExactExplainer(model.decision_function, model.baseline_.to_numpy())
        truth = explainer(rows, max_evals=2 ** rows.shape[1], silent=True).values
        outside = {
            "cosine": cosine_similarity(values, truth).diagonal(),
            "spearman": np.array([spearmanr(*pair).statistic for pair in zip(values, truth, strict=True)]),
            "r2": r2_score(truth.T, values.T, multioutput="raw_values"),
        }
        gaps = {name: getattr(audit, name) - each for name, each in outside.items()}
        yield {
            "case": table,
            "shape": rows.shape,
            "method": audit.method,
            "gap_of_means": {name: float(f"{abs(gap.mean()):.2g}") for name, gap in gaps.items()},
            "largest_gap": {name: float(f"{np.abs(gap).max():.2g}") for name, gap in gaps.items()},
        }


def _fitted(backbone: str, table: str, data: Path | None, rows: int) -> tuple[Any, np.ndarray]:
    split = load_split(table, data)
    model = ViaShapClassifier(backbone, max_epochs=_EPOCHS, n_jobs=1, device="cpu", random_state=0)
    return model.fit(split.train.X.to_numpy(float), split.train.y), split.test.X[:rows].to_numpy(float)


def _public_game(model: Any, rows: np.ndarray) -> Any:
    baseline = model.baseline_.to_numpy()

    def game(present: np.ndarray) -> np.ndarray:
        mixed = np.where(present[:, None], rows, baseline)
        return model.decision_function(mixed.reshape(-1, rows.shape[1])).reshape(len(present), -1)

    return game


def _rms(errors: np.ndarray) -> float:
    return float(f"{np.sqrt(np.square(errors).mean()):.3g}")


def main(arguments: Sequence[str] | None = None) -> None:
    checks = {check.__name__: check for check in (coverage, speed, cost, agreement)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder of <table>.parquet files; without it, OpenML")
    parser.add_argument("--checks", nargs="+", choices=list(checks), default=list(checks))
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    options = parser.parse_args(arguments)
    records = Records(options.records / "ground_truth.jsonl", ("check",))
    for name in options.checks:
        records.replace(checks[name](options.data), check=name)


if __name__ == "__main__":
    main()
