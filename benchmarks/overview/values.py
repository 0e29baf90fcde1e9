"""How true the values are, and how good the truth that judges them is."""

import pandas as pd

from benchmarks.overview.ledger import Ledger
from benchmarks.pages import bullets, listed, markdown_table

_EXPLAINED = {"exact": "the exact backbone", "kan": "the KAN"}
_BACKBONES = {"rbf_kan": "RBF-KAN", "wide_mlp": "Wide MLP", "mlp": "MLP"}


def references(ledger: Ledger) -> list[str]:
    found = ledger.read("references").set_index("name")
    times = found.population_time_ratio
    labels = {
        "baseline": "The baseline row",
        "population": "**The population, which is the default**",
        "other_rows": "Another 1,000 training rows",
    }
    cells = {
        rows: [f"{found[name + suffix].mean():.1%} ({found[name + suffix].min():.1%})" for name in labels]
        for suffix, rows in {"": "Highest scores", "_on_any_row": "Random rows"}.items()
    }
    corner = f"Same top reason: mean of {len(found)} tables (worst table)"
    return [
        markdown_table(pd.DataFrame(cells, list(labels.values())), corner),
        f"Explaining against the population takes {times.median():.1f} times as long as against the baseline on the "
        f"median table, and at most {times.max():.1f} times.",
    ]


def seeds(ledger: Ledger) -> list[str]:
    found = ledger.read("fidelity", model="two seeds")
    cosines = listed([f"{record.cosine:.3f} on {record.table}" for record in found.itertuples()])
    return [f"Two default models that differ only in their seed give values whose mean cosine is {cosines}."]


def fidelity(ledger: Ledger) -> list[str]:
    found = ledger.read("fidelity", truth="enumeration"), ledger.read("fidelity", truth="KernelSHAP")
    found = pd.concat(found)
    cosines = found.pivot(index="model", columns="table", values="cosine").loc[found.model.unique()]
    cosines.index = cosines.index.to_series().replace(_BACKBONES).str.replace("mlp", "MLP")
    return [markdown_table(cosines.map("{:.3f}".format), "Cosine")]


def ground_truth(ledger: Ledger) -> list[str]:
    coverage, speed, cost, agreement = (
        ledger.read("ground_truth", check=check).set_index("case")
        for check in ("coverage", "speed", "cost", "agreement")
    )
    fixed, stopped = coverage.coverage[["1,000 coalitions", "stopping rule"]]
    first = coverage.iloc[0]
    ratios = listed([f"{times:.0f} times as fast on {_EXPLAINED[case]}" for case, times in speed.times_faster.items()])
    of_means, of_rows = (
        pd.DataFrame(agreement[gap].tolist()).max(axis=None) for gap in ("gap_of_means", "largest_gap")
    )
    lines = [
        f"**Its intervals hold.** Over {first['values']} values and {first.seeds} seeds, `kernel_shap`'s 95% intervals "
        f"cover the enumerated truth {fixed:.1%} of the time with 1,000 coalitions, and {stopped:.1%} of the time "
        "when it stops by itself.",
        f"**Bias.** The largest mean error of any value is {coverage.largest_bias_z.max():.1f} standard errors. With "
        f"no bias, chance alone would pass {first.z_by_chance:.1f} once in 20 runs.",
        f"**Speed.** On 32 columns, it reaches the error of `shap.KernelExplainer` {ratios}.",
        f"**The cost of an audit.** `audit` of 100 rows with 32 columns takes at most {cost.seconds.max()} s, and the "
        f"process peaks at {cost.peak_megabytes.max()} MB.",
        f"**Agreement with shap.** On {listed([str(shape[1]) for shape in agreement['shape']])} columns, the audit's "
        f"mean cosine, Spearman correlation and R² are within {of_means:.4f} of those from shap's enumeration. No "
        f"single row's figure differs by more than {of_rows:.3f}.",
    ]
    return [bullets(lines)]


SECTIONS = references, seeds, fidelity, ground_truth
