"""Speed, each figure beside its baseline in the same run with the same threads. Run it on idle cores.

    python -m benchmarks.speed --data FOLDER
    python -m benchmarks.speed --device cuda

It rewrites the chosen parts of `records/speed.jsonl`. Growth with rows and columns is in `benchmarks.growth`.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numba
import numpy as np
import pandas as pd
import torch
from numba.core.codegen import get_host_cpu_features
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.datasets import load_split
from benchmarks.growth import synthetic
from benchmarks.recording import RECORDS, Records
from benchmarks.textbook import textbook_layer
from benchmarks.timing import timed
from viashap import KAN, Exact, ViaShapClassifier
from viashap.kernels.lanes import LANES, load, store
from viashap.kernels.runtime import kernel_threads, thread_count
from viashap.losses.log_loss import LogLoss
from viashap.neural.network import Layout, LearnedNetwork
from viashap.neural.objectives import ViaShapObjective
from viashap.neural.optimisers import Optimiser, Schedule
from viashap.neural.value_functions import MarginalValue
from viashap.settings.backbones import PAPER_HIDDEN
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.grid import Grid
from viashap.terms.reference import Population
from viashap.terms.trees import Trees

Measures = Iterator[dict[str, Any]]

_INSTRUCTIONS = "AVX-512" if "+avx512f" in get_host_cpu_features() else "AVX2"


def seconds(call: Callable[[], Any], repeats: int) -> np.ndarray:
    """Wall times, after one call to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.array(times)


def medians_ms(ours: Callable[[], Any], baseline: Callable[[], Any], repeats: int, turns: int) -> dict[str, float]:
    """Timed in turns, so that a busy spell on the machine slows both. `repeats` of ours go with two of the other."""
    rounds = [(seconds(ours, repeats), seconds(baseline, 2)) for _ in range(turns)]
    own, other = (1e3 * np.median(np.concatenate(each)) for each in zip(*rounds, strict=True))
    return {"ms": own, "baseline_ms": other}


@cache
def fitted(name: str, table: str, data: Path | None) -> Any:
    split = load_split(table, data)
    if name == "xgboost":
        return peers.xgboost(split.task, 0, thread_count(None)).fit(*split.train_and_val)
    # A KAN's cost does not depend on its weights; the exact backbone's does.
    epochs = None if name == "exact" else 1
    return ViaShapClassifier(name, max_epochs=epochs, device="cpu", random_state=0).fit(*split.train_and_val)


def step(data: Path | None) -> Measures:
    """Forward, backward and Adam of the paper's KAN on 18 columns: 64 rows with 32 coalitions each."""
    layout = Layout([0] * 18, [False] * 18, [True] * 18, outputs=1, is_centred=False)
    network = LearnedNetwork(KAN(PAPER_HIDDEN, embedding="standard", gate=False), layout, [], may_gate=False)
    loss = ViaShapClassifier.paper("kan").shapley_loss
    objective = ViaShapObjective(network, MarginalValue(torch.zeros(1, 18)), 18, LogLoss(np.arange(2)), loss)
    optimiser, generator = Optimiser(objective, Schedule(1e-3, 64, 1, 1), 1), torch.Generator()
    batch = torch.randn(64, 18), torch.randint(2, (64,)), torch.ones(64)

    def take_step() -> None:
        objective(batch, generator)["loss"].backward()
        optimiser.step()

    textbook_step = mock.patch("viashap.neural.layers.spline_layer", textbook_layer)(take_step)
    times = medians_ms(kernel_threads(None)(take_step), textbook_step, repeats=15, turns=15)
    square = torch.randn(2048, 2048)
    peak = 2 * 2048**3 / seconds(lambda: square @ square, 5).min()
    flops = 6 * (64 * 33 + 1) * sum(layer.weight.numel() for layer in network.layers)
    yield times | {"share_of_sgemm": flops / times["ms"] * 1e3 / peak, "sgemm_gflops": peak / 1e9}


def explain(data: Path | None) -> Measures:
    """10,000 rows of a data frame, against XGBoost's own TreeSHAP."""
    import xgboost

    for table in "elevators", "magic_telescope":
        X, booster = load_split(table, data).train.X[:10_000], fitted("xgboost", table, data).get_booster()
        treeshap = partial(booster.predict, xgboost.DMatrix(X), pred_contribs=True)
        for name in "exact", "kan":
            times = medians_ms(partial(fitted(name, table, data).explain, X), treeshap, repeats=7, turns=3)
            yield {"table": table, "model": name, **times, "xgboost": xgboost.__version__}


@numba.njit
def _multiply_and_add(floats: np.ndarray, rounds: int) -> None:
    """Six chains that do not wait on each other, which keeps a core's multiply-adders full."""
    factor = load(floats, 0)
    a, b, c, d, e, f = factor, factor * 2.0, factor * 3.0, factor * 4.0, factor * 5.0, factor * 6.0
    for _ in range(rounds):
        a = a * factor + factor
        b = b * factor + factor
        c = c * factor + factor
        d = d * factor + factor
        e = e * factor + factor
        f = f * factor + factor
    store(floats, LANES, a + b + c + d + e + f)


def _least_seconds(call: Callable[[], Any]) -> float:
    """Of the processor, and the least of many calls, since other work can only add to it."""
    return min(timed(call)[1] for _ in range(30))


def kernels(data: Path | None) -> Measures:
    """Each kernel of the values against the population, on random terms of 24 columns and one thread.

    The baseline is the time that its arithmetic would take at the core's peak rate, so `times_as_fast` is its share of
    that rate. The trees' kernel makes one addition for each 16 floats that it looks up, and so waits on memory.
    """
    rounds = 10**6
    peak = 12 * LANES * rounds / _least_seconds(partial(_multiply_and_add, np.full(2 * LANES, 0.5, np.float32), rounds))
    rng = np.random.default_rng(0)
    rows, columns, knots = 1008, 24, 32
    grid = Grid.of([np.arange(knots + 1.0)] * columns)
    places = rng.uniform(1, knots, (rows, columns)).astype(np.float32)
    reference = Population.of((column, np.ones(rows)) for column in places.T).reference(grid)

    def units(blocks: int, width: int) -> Term:
        seen = [sorted(rng.permutation(columns)[:width]) for _ in range(blocks)]
        tables = rng.standard_normal((blocks * width * (knots + 1), LANES), np.float32) / 20
        phase = rng.random((blocks, LANES), np.float32)
        return CosineUnits.of(seen, grid, tables, phase, rng.random((blocks, 1, LANES), np.float32))

    def trees(count: int, depth: int) -> Term:
        views = rng.integers(columns, size=(count, depth), dtype=np.int32)
        thresholds = rng.uniform(1, knots, (count, depth)).astype(np.float32)
        no_tables = np.zeros(columns + 1, np.int64), np.zeros(0, np.float32)
        return Trees(np.arange(columns), *no_tables, views, thresholds, rng.random((count, 2**depth, 1), np.float32))

    # The operations of one lane, with a multiply-add as two. A wide factor takes 59, and 16 at each of these 4 nodes.
    cases = {
        "wide units": (units(4, columns), 4 * columns * (59 + 16 * 4)),
        "narrow units": (units(48, 4), 48 * 272),
        "trees of depth 6": (trees(300, 6), 300 * 2),
        "trees of depth 8": (trees(300, 8), 300 * 2),
    }
    for name, (term, operations) in cases.items():
        explainer = term.against(reference, np.arange(columns))
        spent = _least_seconds(partial(explainer.add_values, grid.cells(places), np.zeros((rows, columns, 1))))
        at_peak = operations * LANES * rows / peak
        yield {"model": name, "rows": rows, "ms": 1e3 * spent, "baseline_ms": 1e3 * at_peak, "peak_gflops": peak / 1e9}


def population(data: Path | None) -> Measures:
    """500 rows against 100 others, on one thread, since shap's interventional explainer has no more."""
    import shap

    for table in "elevators", "magic_telescope":
        split, model = load_split(table, data), fitted("exact", table, data)
        X, rows = split.test.X[:500], split.train.X[:100]
        explainer = shap.TreeExplainer(fitted("xgboost", table, data), rows, feature_perturbation="interventional")
        baseline = partial(explainer.shap_values, X, check_additivity=False)
        with kernel_threads(1):
            times = medians_ms(partial(model.explain, X, reference=rows), baseline, repeats=2, turns=1)
        yield {"table": table, "model": "exact", **times}


def whole_population(data: Path | None) -> Measures:
    """10,000 rows against all training rows, on one thread. The baseline is Woodelf on default XGBoost."""
    from woodelf import WoodelfExplainer

    for table in "elevators", "magic_telescope":
        split, model = load_split(table, data), fitted("exact", table, data)
        X, explainer = split.train.X[:10_000], WoodelfExplainer(fitted("xgboost", table, data), split.train_and_val.X)
        with kernel_threads(1), threadpool_limits(1):
            baseline = partial(explainer.shap_values, X, verbose=False)
            times = medians_ms(partial(model.explain, X, "population"), baseline, repeats=3, turns=1)
        yield {"table": table, "model": "exact", **times}


def many_rows(data: Path | None) -> Measures:
    """5,000 rows against a kept reference of 1,000 rows, with trees alone. The baseline is a reference of one row."""
    split = load_split("magic_telescope", data)
    model = ViaShapClassifier(Exact(effort="quick"), random_state=0).fit(*split.train_and_val)
    many = copy.copy(model).set_reference(split.train.X[:1000])
    one = copy.copy(model).set_reference(split.train.X[:1])
    X = split.train.X[:5000]
    yield {
        "table": "magic_telescope",
        "model": "quick",
        **medians_ms(partial(many.explain, X), partial(one.explain, X), 3, 3),
    }


def cold_start(data: Path | None) -> Measures:
    """A new process that loads a model and explains a row, the first time and later. XGBoost's only predicts."""
    row = load_split("elevators", data).test.X.iloc[0].to_dict()
    ours = f"import viashap; viashap.load('m').explain({row})"
    theirs = (
        f"import xgboost; m = xgboost.XGBClassifier(); m.load_model('m.ubj'); m.predict_proba([{list(row.values())}])"
    )
    with tempfile.TemporaryDirectory() as folder:
        fitted("exact", "elevators", data).save(Path(folder, "m"))
        fitted("xgboost", "elevators", data).save_model(Path(folder, "m.ubj"))

        def run(code: str) -> dict[str, float]:
            peak = "; print([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
            environment, start = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/compiled"}, time.perf_counter()
            output = subprocess.check_output([sys.executable, "-c", code + peak], cwd=folder, env=environment)
            return {"ms": (time.perf_counter() - start) * 1e3, "mb": int(output) / 1024}

        first, turns = run(ours), [(run(ours), run(theirs)) for _ in range(5)]
    own, other = (pd.DataFrame(each).median() for each in zip(*turns, strict=True))
    yield {"table": "elevators", "model": "exact", **own, **other.add_prefix("baseline_"), "first_ms": first["ms"]}


def one_row(data: Path | None) -> Measures:
    """A dict of 20 columns, 13 of them text, to its score and values."""
    import shap

    X = load_split("credit_g", data).test.X
    row, dtypes = X.iloc[0].to_dict(), X.dtypes.to_dict()
    model, trees = fitted("exact", "credit_g", data), fitted("xgboost", "credit_g", data)
    explainer = shap.TreeExplainer(trees)

    def with_shap() -> Any:
        frame = pd.DataFrame([row]).astype(dtypes)
        return trees.predict_proba(frame), explainer.shap_values(frame, check_additivity=False)

    ours, baseline = seconds(lambda: model.explain(row), 3000) * 1e3, seconds(with_shap, 200) * 1e3
    yield {
        "table": "credit_g",
        "model": "exact",
        "ms": np.median(ours),
        "baseline_ms": np.median(baseline),
        "p99_ms": np.quantile(ours, 0.99),
        "baseline_p99_ms": np.quantile(baseline, 0.99),
    }


def gpu(data: Path | None) -> Measures:
    """Two epochs and `explain` on 200,000 × 50 synthetic rows; the baseline is this machine's CPU."""
    X, y = synthetic(200_000, 50)
    for name in "exact", "kan":
        times = {}
        for device in "cuda", "cpu":
            model = ViaShapClassifier(name, batch_size=2048, max_epochs=2, device=device, random_state=0)
            model.fit(X[:4096], y[:4096])
            start = time.perf_counter()
            model.fit(X, y)
            times["fit", device] = time.perf_counter() - start
            times["explain", device] = seconds(partial(model.explain, X), 2).min()
        for call in ["fit"] if name == "exact" else ["fit", "explain"]:  # an exact model always scores on the CPU
            ours, baseline = times[call, "cuda"] * 1e3, times[call, "cpu"] * 1e3
            yield {
                "call": call,
                "model": name,
                "gpu": torch.cuda.get_device_name(),
                "ms": ours,
                "baseline_ms": baseline,
            }


_CPU_PARTS = step, explain, kernels, population, whole_population, many_rows, cold_start, one_row
PARTS = {part.__name__: part for part in _CPU_PARTS}


def _as_record(measures: dict[str, Any]) -> dict[str, Any]:
    measures["times_as_fast"] = measures["baseline_ms"] / measures["ms"]
    rounded = {name: float(f"{each:.4g}") if isinstance(each, float) else each for name, each in measures.items()}
    return rounded | {"threads": thread_count(None)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables; OpenML without it")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in [gpu] if options.device == "cuda" else [PARTS[name] for name in options.parts]:
        scope = {"part": part.__name__}
        if part is kernels:  # each instruction set keeps its own figures
            scope["instructions"] = _INSTRUCTIONS
        records = Records(RECORDS / "speed.jsonl", tuple(scope))
        records.replace(map(_as_record, part(options.data)), **scope)


if __name__ == "__main__":
    main()
