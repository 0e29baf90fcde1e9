"""CIFAR-10: accuracy, fidelity and curves of the image models. It writes the part on images in `docs/results.md`."""

import argparse
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from benchmarks.images_page import write_page
from benchmarks.images_runs import PRESETS, Run, measure, read_part
from benchmarks.machine import processor
from benchmarks.pages import PAGE
from benchmarks.recording import RECORDS, Records

_TIMED_IMAGES, _TIMINGS = 32, 7
_TIMED = [Run("exact", 48, 1, patch_size=side) for side in (8, 4, 2)] + [
    Run(backbone, 64, 1) for backbone in ("resnet18", "resnet50", "unet")
]


def time_explaining(run: Run) -> dict[str, float]:
    """CPU seconds for one image, on one thread. They hardly depend on the weights, so the fit is a token one."""
    X = np.random.default_rng(0).integers(256, size=(_TIMED_IMAGES, 32, 32, 3), dtype=np.uint8)
    model = run.model(device="cpu", n_jobs=1).set_params(max_epochs=1).fit(X[:10], np.arange(10))
    seconds: dict[str, list[float]] = {"predict_proba": [], "explain": []}
    for _ in range(_TIMINGS):
        for method, timings in seconds.items():
            start = time.process_time()
            getattr(model, method)(X)
            timings.append((time.process_time() - start) / len(X))
    return {method: float(np.median(timings)) for method, timings in seconds.items()}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds train.parquet and test.parquet")
    parser.add_argument("--preset", choices=PRESETS, help="what to measure; without it the page is only redrawn")
    parser.add_argument("--runs", nargs="+", help="some of the preset's runs")
    parser.add_argument("--timing", action="store_true", help="time explain beside predict_proba, on the CPU")
    parser.add_argument("--checkpoints", type=Path, default=Path("build/checkpoints"), help="to resume from")
    parser.add_argument("--no-checkpoints", action="store_true", help="write none; a stopped run then starts again")
    parser.add_argument("--records", type=Path, default=RECORDS)
    parser.add_argument("--page", type=Path, default=PAGE)
    parser.add_argument("--no-page", action="store_true", help="only measure")
    options = parser.parse_args(arguments)
    records = Records(options.records / "images.jsonl", ("preset", "run"))
    timings = Records(options.records / "images_timing.jsonl", ("backbone", "patch_size"))

    if options.preset:
        preset = PRESETS[options.preset]
        if unknown := set(options.runs or ()) - set(preset.runs):
            parser.error(f"the preset has the runs {', '.join(preset.runs)}, and not {', '.join(unknown)}")
        train, test = read_part(options.data, "train"), read_part(options.data, "test")
        hardware = torch.cuda.get_device_name() if torch.cuda.is_available() else processor()
        torch.backends.cuda.matmul.allow_tf32 = True  # for Muon's products
        options.checkpoints.mkdir(parents=True, exist_ok=True)
        for name in options.runs or preset.runs:
            if not records.has(preset=options.preset, run=name):
                run, checkpoint = preset.runs[name], options.checkpoints / f"{options.preset}_{name}.checkpoint"
                figures = measure(run, preset, train, test, None if options.no_checkpoints else checkpoint)
                records.add(preset=options.preset, run=name, hardware=hardware, **asdict(run), **figures)
    if options.timing:
        for run in _TIMED:
            identity = {"backbone": run.backbone, "patch_size": run.patch_size}
            if not timings.has(**identity):
                timings.add(**identity, width=run.width, **time_explaining(run))
    if not options.no_page:
        write_page(options.page, records.read(), timings.read(), options.data)


if __name__ == "__main__":
    main()
