"""Free text as a few scores: the summed weights of the pieces of its words, over a measure of its length."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from viashap.tables.columns import ABSENT_LEVEL, Column, Text
from viashap.tables.expansions.base import Expansion
from viashap.tables.table import Cells
from viashap.tables.words import (
    FOLDED_BELOW,
    LONGEST_WORD,
    count_pieces,
    count_words,
    fold,
    fold_with_signs,
    has_sign,
    in_batches,
    texts_of,
)

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_TINY = 1e-30  # keeps a text with no known piece from dividing by 0
_OTHER_LETTER = "."  # which no piece holds
_SURROGATES = range(0xD800, 0xE000)  # halves of characters, which ONNX cannot store


@dataclass(frozen=True, eq=False)
class Lexicon(Expansion):
    """A text with no known piece scores 0, as does the absent one; `centre` makes that the mean in training."""

    pieces: tuple[str, ...]
    table: np.ndarray  # (pieces, scores + 1): each one's weights, and then what it adds to the square of the length
    rows: np.ndarray  # (pieces,): about how many training rows had each
    centre: np.ndarray  # (scores,)
    usual_length: float

    kind = "lexicon"

    @property
    def count(self) -> int:
        return len(self.centre)

    def check(self, column: Column) -> bool:
        checks = [
            isinstance(column, Text),
            self.table.shape == (len(self.pieces), self.count + 1),
            self.rows.shape == (len(self.pieces),),
            self.centre.shape == (self.count,),
            all(np.isfinite(each).all() for each in (self.table, self.rows, self.centre)),
            np.shape(self.usual_length) == () and 0 <= self.usual_length < 1 / _TINY,  # its square must be finite too
            len(self.pieces) > 0,
            all(isinstance(piece, str) and 0 < len(piece) <= LONGEST_WORD for piece in self.pieces),
        ]
        return all(checks)

    def parts(self, cells: Cells) -> np.ndarray:
        positions, texts = texts_of(cells)
        batches = []
        for batch in in_batches(texts):
            words: dict[str, int] = {}
            batches.append(count_words(batch, words) @ self.sums(list(words)))
        sums = np.concatenate(batches)
        scores = sums[:, :-1] / np.sqrt(sums[:, -1:].clip(min=_TINY))
        return (scores - self.centre * (sums[:, -1:] > 0))[positions]

    def sums(self, words: list[str]) -> np.ndarray:
        """Of the rows of `table` over each word's pieces."""
        return count_pieces(words, self._numbers) @ self._weights

    def write_parts(self, node: "Nodes", cells: str) -> str:
        """All texts are laid end to end, and every run of letters up to the longest piece is looked up."""
        shape = node("Concat", node("Shape", cells), [self.count + 1], axis=0)
        sums = node("Expand", 0.0, shape)
        table = node.named(np.pad(self._weights, [(0, 1), (0, 0)]))
        plain = [piece for piece in self.pieces if not has_sign(piece)]
        signed = [piece for piece in self.pieces if has_sign(piece)]
        for pieces, rule in (plain, fold), (signed, fold_with_signs):
            if pieces:
                letters, owner = _write_letters(node, cells, pieces, rule)
                by_letter = self._write_look_up(node, letters, pieces, table)
                row = node("Expand", node("Unsqueeze", owner, [1]), node("Shape", by_letter))
                sums = node("ScatterElements", sums, row, by_letter, reduction="add")
        weights = node("Slice", sums, [0], [-1], [1])
        square = node("Slice", sums, [-1], [self.count + 1], [1])
        scores = node("Div", weights, node("Sqrt", node("Max", square, _TINY)))
        return node("Sub", scores, node("Mul", node.cast(node("Greater", square, 0.0), np.float64), self.centre))

    def _write_look_up(self, node: "Nodes", letters: str, pieces: list[str], table: str) -> str:
        """For each letter, the sum of the rows of `table` over the `pieces` that begin there."""
        count = node("Sub", node("Shape", letters), [LONGEST_WORD])
        total = node.named(np.zeros(self.count + 1))
        by_length = {size: list(own) for size, own in groupby(sorted(pieces, key=len), len)}
        run = node.named(np.array([""], object))
        for size in range(1, max(by_length) + 1):
            run = node("StringConcat", run, node("Slice", letters, [size - 1], node("Add", count, [size - 1])))
            if own := by_length.get(size):
                number = node.translate(run, own, [self._numbers[piece] for piece in own], len(self.pieces))
                total = node("Add", total, node("Gather", table, number))
        return total

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {piece: number for number, piece in enumerate(self.pieces)}

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.table.astype(float)


def _write_letters(node: "Nodes", cells: str, pieces: list[str], rule: Callable[[str], str]) -> tuple[str, str]:
    """The folded letters of all texts, each between spaces and with more spaces at the end; and each one's row."""
    space = np.array([" "], object)
    texts = node("Where", node("Equal", cells, np.array([ABSENT_LEVEL], object)), space, cells)
    spaced = node("StringConcat", node("StringConcat", space, texts), space)
    # No standard operator parts a text into its characters.
    characters = node("Tokenizer", spaced, domain="com.microsoft", separators=[""], mark=0, mincharnum=1, pad_value="")
    known = {"", " ", *"".join(pieces)}
    every = (chr(code) for code in range(FOLDED_BELOW) if code not in _SURROGATES)
    folds = {each: each for each in sorted(known)}
    folds |= {each: folded for each in every if (folded := rule(each)) in known}
    letters = node.translate(characters, list(folds), list(folds.values()), _OTHER_LETTER)
    is_kept = node("Not", node("Equal", letters, np.array([""], object)))
    kept = node("Compress", letters, node("Reshape", is_kept, [-1]))
    return node("Concat", kept, space.repeat(LONGEST_WORD), axis=0), node("Gather", node("NonZero", is_kept), 0)
