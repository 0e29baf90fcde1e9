import numpy as np
import torch
from scipy.special import comb
from scipy.stats import chisquare

from viashap.neural.coalitions import sample_coalitions


def test_coalitions_follow_the_shapley_kernel():
    present = sample_coalitions(20_000, 2, 5, torch.Generator().manual_seed(0))
    counts = np.bincount(present[:, 0].numpy() @ 2 ** np.arange(5), minlength=32)
    sizes = np.array([number.bit_count() for number in range(1, 31)])
    kernel = 1 / (comb(5, sizes) * sizes * (5 - sizes))

    assert counts[0] == counts[31] == 0
    assert chisquare(counts[1:31], kernel / kernel.sum() * 20_000).pvalue > 0.01
    assert (present[:, 0] != present[:, 1]).all()
