"""One step of AdamW (Loshchilov and Hutter, 2019), fused with a moving average of the parameters."""

from typing import NamedTuple

import numpy as np

from viashap.kernels.runtime import kernel_in_place

# These are the defaults of the paper that brought Adam.
FIRST_DECAY = 0.9
SECOND_DECAY = 0.999
_EPSILON = 1e-8


class Moments(NamedTuple):
    """Flat float32 arrays, each as long as the parameters."""

    first: np.ndarray  # the running mean of the gradient
    second: np.ndarray  # the running mean of its square
    average: np.ndarray  # the running mean of the parameters


@kernel_in_place
def adamw_step(
    start: int,
    stop: int,
    parameters: np.ndarray,
    gradient: np.ndarray,
    moments: Moments,
    step: int,
    rate: float,
    weight_decay: float,
    averaging: float,
) -> None:
    """Move `parameters[start:stop]`, and then move their average the share `averaging` of the way to them.

    `step` counts from 1.
    """
    kept = np.float32(1 - rate * weight_decay)
    first_share = np.float32(1 - FIRST_DECAY)
    second_share = np.float32(1 - SECOND_DECAY)
    # The moments start at 0, and these factors make up for that.
    size = np.float32(rate / (1 - FIRST_DECAY**step))
    correction = np.float32((1 - SECOND_DECAY**step) ** -0.5)
    own = parameters[start:stop]
    slope = gradient[start:stop]
    first = moments.first[start:stop]
    second = moments.second[start:stop]
    for i in range(len(own)):
        first[i] += (slope[i] - first[i]) * first_share
        second[i] += (slope[i] * slope[i] - second[i]) * second_share
        own[i] = own[i] * kept - size * first[i] / (np.sqrt(second[i]) * correction + np.float32(_EPSILON))
    if averaging > 0:
        average = moments.average[start:stop]
        share = np.float32(averaging)
        for i in range(len(own)):
            average[i] += (own[i] - average[i]) * share
