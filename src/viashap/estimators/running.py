"""The run of an estimator's fit, from its settings."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.utils import check_random_state

from viashap.estimators.base import ViaShapEstimator
from viashap.fitting.checkpoint import Checkpoint
from viashap.fitting.progress import Progress
from viashap.fitting.run import Run
from viashap.model.tagged_json import encode_json
from viashap.notices import InputError

# These say where and how visibly a fit runs, and do not change its result.
_NOT_IN_FINGERPRINT = ("checkpoint", "n_jobs", "verbose", "device")


def start_run(estimator: ViaShapEstimator, *data: Any) -> Run:
    """`data` is what a checkpoint must have been written for."""
    device = str(estimator.device)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        message = f"device must be 'auto', 'cpu', 'cuda' or 'cuda:<number>', not {estimator.device!r}."
        raise InputError(message, parameter="device")
    # With no seed, NumPy's global generator is left as it was.
    source = np.random.RandomState() if estimator.random_state is None else check_random_state(estimator.random_state)
    seed = int(source.randint(2**31))
    checkpoint = None
    if estimator.checkpoint is not None:
        params = estimator.get_params(deep=False)
        deciding = {name: value for name, value in params.items() if name not in _NOT_IN_FINGERPRINT}
        fingerprint = joblib.hash([version("viashap"), encode_json(deciding), *data])
        checkpoint = Checkpoint(Path(estimator.checkpoint), fingerprint, seed)
        seed = checkpoint.seed
    return Run(seed, device, Progress(bool(estimator.verbose)), checkpoint)
