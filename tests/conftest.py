import gc
import os

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # the manual's recipe runs as a test, and no test may use the network

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# These files go first, so that neither worker is left alone with one of them at the end.
SLOWEST = [
    *("test_values", "test_distributed", "test_targets", "test_scikit_learn", "test_docs", "test_awkward_cells"),
    *("test_onnx_export", "test_tabular", "test_image_classifier", "test_document", "test_cluster", "test_checkpoint"),
]
# Measuring coverage makes a fit about a third slower, and these mostly pass through lines that other tests cover.
UNTRACED = [
    *("test_values", "test_scikit_learn", "test_docs", "test_docstrings", "test_tabular_examples"),
    *("test_targets", "test_awkward_cells", "test_expansions", "test_onnx_export", "test_sql_parts", "test_checkpoint"),
    *("test_serving_conditions", "test_distributed", "test_tabular", "test_images_benchmark", "test_pages"),
]


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: [*SLOWEST, item.path.stem].index(item.path.stem))
    for item in items:
        if item.path.stem in UNTRACED and config.pluginmanager.hasplugin("pytest_cov"):
            item.add_marker("no_cover")


def pytest_collection_finish():
    gc.freeze()  # or each full collection of garbage would walk through all of torch and every other library


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA device, and is skipped without one")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def customers():
    """600 made-up rows with text, missing values and a three-way interaction, and a target for each task."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, 600).round(),
            "income": rng.lognormal(10, 0.5, 600),
            "debt": rng.normal(size=600),
            "plan": rng.choice(["basic", "plus", "pro"], 600),
            "region": rng.choice(["north", "south", None], 600),
        }
    )
    age, income = (X.age - 49) / 18, np.log(X.income) * 2 - 20
    signal = (age - income + X.debt * age * np.where(X.plan == "pro", 1.5, 0.3) + X.region.isna()).to_numpy()
    X.loc[rng.random(600) < 0.1, "income"] = np.nan
    noisy = signal + rng.normal(scale=0.3, size=600)
    return X, {
        "binary": np.where(noisy > 0.5, "churn", "stay"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(noisy, [-0.5, 1])],
        "regression": 1000 + 50 * noisy,
        "targets": pd.DataFrame({"spend": 1000 + 50 * noisy, "visits": X.debt.to_numpy() ** 2}),
    }
