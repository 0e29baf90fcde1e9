"""The settings of the tabular backbones."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

from torch import nn

from viashap.kernels.kan import TERMS
from viashap.networks.layers import Linear, PerceptronLayer, RadialLayer, SplineLayer
from viashap.settings import Settings, check_option, check_whole, check_widths

PAPER_HIDDEN = (64, 128, 64)


@dataclass(repr=False)
class Exact(Settings):
    """A two-layer Kolmogorov–Arnold network with cosines outside, whose Shapley values have a closed form.

    Parameters
    ----------
    members : int
        Members of each kind in the ensemble. Each holds out its own share of the rows. Fewer fit and explain faster.
    bins : int
        Intervals in the piecewise-linear function of a numeric column.
    """

    _: KW_ONLY
    members: int = 6
    bins: int = 96

    name = "exact"

    def check(self) -> None:
        check_whole(self.members, "members")
        check_whole(self.bins, "bins", least=2)


@dataclass(repr=False)
class LearnedBackbone(Settings):
    """A network that learns its own Shapley values, as in the paper.

    Parameters
    ----------
    hidden : tuple of int
        Widths of the hidden layers.
    embedding : {"ramps", "standard"}
        "ramps" learns 4 numbers a column from piecewise-linear ramps. "standard" is the paper's: z-scores, and
        32 numbers a level.
    gate : bool
        Multiply each value by its column's ramp embedding, so that an absent column gets exactly 0. Only the
        baseline value function is gated.
    bias : bool
        Add the learned constant δ to the score.
    """

    hidden: tuple[int, ...] = (64, 64)
    _: KW_ONLY
    embedding: str = "ramps"
    gate: bool = True
    bias: bool = True

    def check(self) -> None:
        check_widths(self.hidden, "hidden")
        check_option(self.embedding, ("ramps", "standard"), "embedding")
        check_option(self.gate, (True, False), "gate")
        check_option(self.bias, (True, False), "bias")

    def layers(self, inputs: int, outputs: int, is_gated: bool) -> nn.Sequential:
        raise NotImplementedError


class KAN(LearnedBackbone):
    """Kolmogorov–Arnold layers of cubic B-splines. Takes `hidden`, `embedding`, `gate` and `bias`."""

    name = "kan"
    _layer: type[SplineLayer] = SplineLayer

    def layers(self, inputs: int, outputs: int, is_gated: bool) -> nn.Sequential:
        hidden = [self._layer(*pair) for pair in pairwise([inputs, *self.hidden])]
        # A gated network has 4 outputs for each value; a spline layer there would be most of its cost.
        return nn.Sequential(*hidden, (Linear if is_gated else self._layer)(self.hidden[-1], outputs))


class RbfKAN(KAN):
    """The KAN with Gaussians in place of splines. Takes `hidden`, `embedding`, `gate` and `bias`."""

    name = "rbf_kan"
    _layer = RadialLayer


class MLP(LearnedBackbone):
    """Linear layers with batch norm and ReLU. Takes `hidden`, `embedding`, `gate` and `bias`."""

    name = "mlp"

    def layers(self, inputs: int, outputs: int, is_gated: bool) -> nn.Sequential:
        return _perceptron([inputs, *self.hidden], outputs)


class WideMLP(LearnedBackbone):
    """The MLP, widened until it has as many weights as the KAN with the same settings."""

    name = "wide_mlp"

    def layers(self, inputs: int, outputs: int, is_gated: bool) -> nn.Sequential:
        first, last = inputs * self.hidden[0], self.hidden[-1] * outputs
        inner = sum(a * b for a, b in pairwise(self.hidden))
        kan = TERMS * (first + inner) + (1 if is_gated else TERMS) * last
        # Widening by w gives inner·w² + outer·w weights; each unit also has a bias and two for its norm.
        outer = first + last + 3 * sum(self.hidden)
        widening = 2 * kan / (outer + (outer**2 + 4 * inner * kan) ** 0.5)
        return _perceptron([inputs, *(max(1, round(width * widening)) for width in self.hidden)], outputs)


def _perceptron(widths: list[int], outputs: int) -> nn.Sequential:
    return nn.Sequential(*(PerceptronLayer(*pair) for pair in pairwise(widths)), Linear(widths[-1], outputs))


BACKBONES = (Exact, KAN, RbfKAN, MLP, WideMLP)
