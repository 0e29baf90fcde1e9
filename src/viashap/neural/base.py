"""What every network offers."""

from torch import Tensor, nn


class ShapleyNetwork(nn.Module):
    """`attribute` gives the values, and the score is `bias` plus their sum. In an input, 0 means absent."""

    bias: Tensor
    absent_is_zero: bool = False  # by construction, an absent player's value is 0 and so v(∅) = bias

    def attribute(self, x: Tensor) -> Tensor:
        """(B, P, O)."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        """(B, O)."""
        return self.bias + self.attribute(x).sum(1)

    def scores_and_values(self, x: Tensor, explained: int) -> tuple[Tensor, Tensor]:
        """The scores of all rows, and the values of the first `explained`, from one pass."""
        values = self.attribute(x)
        return self.bias + values.sum(1), values[:explained]

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that Muon may move."""
        return []
