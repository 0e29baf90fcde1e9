"""Free text as a few scores: the summed weights of the pieces of its words, over a measure of its length."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from viashap.tables.columns import ABSENT_LEVEL, Column, Text
from viashap.tables.expansions.base import Expansion
from viashap.tables.table import Cells
from viashap.tables.words import FOLDED_BELOW, LONGEST_WORD, count_pieces, count_words, fold, in_batches, texts_of

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_TINY = 1e-30
_OTHER_LETTER = "?"  # which no piece holds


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
        shapes = self.table.shape, self.rows.shape, self.centre.shape, np.shape(self.usual_length)
        fits = shapes == ((len(self.pieces), self.count + 1), (len(self.pieces),), (self.count,), ())
        is_finite = all(np.isfinite(each).all() for each in (self.table, self.rows, self.centre, self.usual_length))
        are_pieces = all(isinstance(piece, str) and 0 < len(piece) <= LONGEST_WORD for piece in self.pieces)
        is_finite = is_finite and fits and 0 <= self.usual_length < 1 / _TINY  # its square must be finite too
        return bool(isinstance(column, Text) and is_finite and are_pieces and self.pieces)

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
        letters, owner = self._write_letters(node, cells)
        count = node("Sub", node("Shape", letters), [LONGEST_WORD])
        table, total = node.named(np.pad(self._weights, [(0, 1), (0, 0)])), node.named(np.zeros(self.count + 1))
        by_length = {size: list(own) for size, own in groupby(sorted(self.pieces, key=len), len)}
        run = node.named(np.array([""], object))
        for size in range(1, max(by_length) + 1):
            run = node("StringConcat", run, node("Slice", letters, [size - 1], node("Add", count, [size - 1])))
            if own := by_length.get(size):
                number = node.translate(run, own, [self._numbers[piece] for piece in own], len(self.pieces))
                total = node("Add", total, node("Gather", table, number))
        shape = node("Concat", node("Shape", cells), [self.count + 1], axis=0)
        row = node("Expand", node("Unsqueeze", owner, [1]), node("Shape", total))
        sums = node("ScatterElements", node("Expand", 0.0, shape), row, total, reduction="add")
        weights, square = node("Slice", sums, [0], [-1], [1]), node("Slice", sums, [-1], [self.count + 1], [1])
        scores = node("Div", weights, node("Sqrt", node("Max", square, _TINY)))
        return node("Sub", scores, node("Mul", node.cast(node("Greater", square, 0.0), np.float64), self.centre))

    def _write_letters(self, node: "Nodes", cells: str) -> tuple[str, str]:
        """The folded letters of all texts, each between spaces and with more spaces at the end; and each one's row."""
        space = np.array([" "], object)
        texts = node("Where", node("Equal", cells, np.array([ABSENT_LEVEL], object)), space, cells)
        spaced = node("StringConcat", node("StringConcat", space, texts), space)
        # No standard operator parts a text into its characters.
        characters = node(
            "Tokenizer", spaced, domain="com.microsoft", separators=[""], mark=0, mincharnum=1, pad_value=""
        )
        known = {"", " ", *"".join(self.pieces)}
        every = (chr(code) for code in range(FOLDED_BELOW) if not 0xD800 <= code < 0xE000)
        folds = {each: each for each in sorted(known)} | {each: fold(each) for each in every if fold(each) in known}
        letters = node.translate(characters, list(folds), list(folds.values()), _OTHER_LETTER)
        is_kept = node("Not", node("Equal", letters, np.array([""], object)))
        letters = node(
            "Concat", node("Compress", letters, node("Reshape", is_kept, [-1])), space.repeat(LONGEST_WORD), axis=0
        )
        return letters, node("Gather", node("NonZero", is_kept), 0)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {piece: number for number, piece in enumerate(self.pieces)}

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.table.astype(float)
