"""The part on images in `docs/results.md`, drawn from the records."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.images_runs import PRESETS, read_part
from benchmarks.pages import markdown_table, redraw
from viashap.images.curves import Curves
from viashap.images.explanation import ImageExplanation

Record = dict[str, Any]


def write_page(page: Path, records: list[Record], timings: list[Record], data: Path) -> None:
    parts = []
    for name, preset in PRESETS.items():
        recorded = {record["run"]: record for record in records if record["preset"] == name}
        if runs := [recorded[run] for run in preset.runs if run in recorded]:
            parts += _preset(name, runs, page.parent / "figures", data)
        if missing := [run for run in preset.runs if run not in recorded]:
            parts.append(f"Not run: {', '.join(missing) + ' of ' if runs else ''}the `{name}` preset.")
    parts += _comparison(records, page.parent / "figures")
    if timings:
        rows = {
            f"`{each['backbone']}`, width {each['width']}, {_square(each)} patches": {
                "`predict_proba`, ms an image": f"{1000 * each['predict_proba']:.1f}",
                "`explain` over `predict_proba`": f"{each['explain'] / each['predict_proba']:.2f}",
            }
            for each in timings
        }
        parts += [
            f"The time to explain, on one thread of an {timings[0]['processor']} (`--timing`):",
            markdown_table(pd.DataFrame(rows).T, "Backbone"),
        ]
    redraw(page, {"images": parts})


def _preset(name: str, runs: list[Record], figures: Path, data: Path) -> list[str]:
    parts = []
    for hardware, alike in groupby(runs, lambda run: run["hardware"]):
        summaries = pd.DataFrame({f"`{run['run']}`": _summary(run) for run in alike}).T
        parts += [
            f"The `{name}` preset, on {hardware}:",
            markdown_table(summaries.dropna(axis=1, how="all").fillna(""), "Run"),
        ]
    for run in (run for run in runs if "gallery" in run):
        stem = f"images_{name}_{run['run']}"
        if not _is_exact(run):  # an exact run's curves stand in the comparison
            cosines = {"ViaSHAP": run["cosine"], "FastSHAP": run["fastshap_cosine"]}
            parts += _orders(_curves(run), cosines, f"Order of the patches of `{run['run']}`", figures / stem)
        parts += [
            f"The first test images, with the maps of `{run['run']}` for their predicted class:",
            _shown(_gallery(run, data), figures / f"{stem}_gallery.png", "Maps beside the true values"),
        ]
    return parts


def _comparison(records: list[Record], figures: Path) -> list[str]:
    """An exact run's curves, beside those of the most accurate learned run with the same patches."""
    parts = []
    for exact in (run for run in records if _is_exact(run) and "gallery" in run):
        rivals = [run for run in records if not _is_exact(run) and run["patch_size"] == exact["patch_size"]]
        if not rivals:
            continue
        learned = max(rivals, key=lambda run: run["accuracy"])
        names = {"ViaSHAP": "exact"}, {"ViaSHAP": "learned", "random": "learned, random"}
        pairs = zip(vars(_curves(exact)).values(), vars(_curves(learned)).values(), strict=True)
        curves = Curves(
            *(own.rename(columns=names[0]).join(other[list(names[1])].rename(columns=names[1])) for own, other in pairs)
        )
        cosines = {"exact": exact["cosine"], "FastSHAP": exact["fastshap_cosine"], "learned": learned["cosine"]}
        parts += [
            f"These curves are for {_square(exact)} patches. The first three explain `{exact['run']}`, and the last "
            f"two `{learned['run']}` of the `{learned['preset']}` preset. That is another model, so "
            "compare each map with its own model's random order.",
            *_orders(curves, cosines, "Order of the patches", figures / f"images_{exact['run']}"),
        ]
    return parts


def _orders(curves: Curves, cosines: dict[str, float], title: str, stem: Path) -> list[str]:
    rows = {
        order: {
            "Inclusion area ↑": f"{areas.inclusion:.3f}",
            "Exclusion area ↓": f"{areas.exclusion:.3f}",
            "Cosine": f"{cosines[order]:.3f}" if order in cosines else "",
        }
        for order, areas in curves.areas.iterrows()
    }
    pair = Figure((11, 3.6), layout="constrained")
    for kind, ax in zip(("inclusion", "exclusion"), pair.subplots(1, 2), strict=True):
        curves.plot(kind, ax)
    path = stem.with_name(f"{stem.name}_curves.png")
    return [markdown_table(pd.DataFrame(rows).T, title), _shown(pair, path, "Inclusion and exclusion curves")]


def _is_exact(run: Record) -> bool:
    return run["backbone"] == "exact"


def _square(run: Record) -> str:
    return f"{run['patch_size']} × {run['patch_size']}"


def _summary(run: Record) -> dict[str, Any]:
    return {
        "Width": run["width"],
        "Patch": _square(run),
        "β": None if _is_exact(run) else f"{run['beta']:g}",
        "Epochs: warm-up + full": f"{run['warm_up_epochs']} + {run['epochs_run'] - run['warm_up_epochs']}",
        "Fit, minutes": "" if run["fit_seconds"] is None else f"{run['fit_seconds'] / 60:.1f}",
        "Accuracy": f"{run['accuracy']:.2%}",
        "Cosine (lowest)": f"{run['cosine']:.3f} ({run['lowest_cosine']:.2f})",
        "Largest error": f"{run['largest_error']:.1e}" if "largest_error" in run else None,
        "A flat map's cosine": f"{run['flat_cosine']:.3f}",
        "Correlation": f"{run['correlation']:.3f}",
        "Two truths agree": f"{run['truth_agreement']:.3f}" if "truth_agreement" in run else "exact",
    }


def _curves(run: Record) -> Curves:
    return Curves(**{kind: pd.DataFrame(columns).set_index("share") for kind, columns in run["curves"].items()})


def _gallery(run: Record, data: Path) -> Figure:
    """The explainers take the place of classes, so that each image's maps share a scale."""
    maps, classes = run["gallery"]["maps"], run["gallery"]["classes"]
    images = read_part(data, "test", len(classes)).X
    grid = [side // run["patch_size"] for side in images.shape[1:3]]
    explanation = ImageExplanation(
        values=np.stack(list(maps.values()), -1).reshape(len(images), *grid, len(maps)),
        base_values=np.zeros((len(images), len(maps))),
        data=images,
        feature_names=[],
        index=pd.Index([f"{row}, {label}" for row, label in enumerate(classes)]),
        output_names=list(maps),
        unit="logits",
        base_name="an image of the mean colour",
    )
    return explanation.plot.gallery(list(maps))


def _shown(figure: Figure, path: Path, caption: str) -> str:
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90)
    return f"![{caption}](figures/{path.name})"
