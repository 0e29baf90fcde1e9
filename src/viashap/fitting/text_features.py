"""The pieces of a text column's words, as features of the ridge.

Rows × pieces would be too large to hold, so it stays a product: rows × words, times words × pieces.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import accumulate, chain, takewhile

import numpy as np
from scipy.sparse import csr_array, vstack

from viashap.fitting.ranks import Ranks
from viashap.fitting.sampling import Sample
from viashap.limits import MAX_PIECES
from viashap.tables.expansions.lexicon import Lexicon
from viashap.tables.words import count_pieces, count_words, in_batches, piece_counts, texts_of

_SAMPLED_WORDS, _LISTED_LETTERS = 2_000_000, 400_000
_ENTRIES_A_NEW_WORD = 16  # of the matrices, that would take as much memory
_WHOLE_WORD = 2.0  # its feature, against that of a part of a word


@dataclass(frozen=True)
class Pieces:
    """Those that at least two rows have."""

    numbers: dict[str, int]
    share: np.ndarray  # of the rows, that have each

    @classmethod
    def of(cls, sample: Sample, column: int) -> "Pieces":
        words, rows, seen = Counter[str](), 0, 0
        for batch in in_batches(_texts(sample, column)):
            words.update(chain.from_iterable(map(dict.fromkeys, batch)))
            rows, seen = rows + len(batch), seen + sum(map(len, batch))
            if seen > _SAMPLED_WORDS:
                break
        letters = accumulate(len(word) for word, _ in words.most_common())
        listed = sum(1 for _ in takewhile(lambda total: total < _LISTED_LETTERS, letters))
        counts = [each for each in piece_counts(words.most_common(listed)).most_common(MAX_PIECES) if each[1] > 1]
        shares = np.array([count / rows for _, count in counts]).clip(max=1)
        return cls({piece: number for number, (piece, _) in enumerate(counts)}, shares)

    @property
    def features(self) -> np.ndarray:
        """What each adds to a text's vector. Rare pieces count more."""
        is_whole = np.array([piece[0] == piece[-1] == " " for piece in self.numbers], bool)
        return (np.sqrt(1 - np.log(self.share)) * np.where(is_whole, _WHOLE_WORD, 1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TextBlock:
    """Each row's vector has a length of about 1, and the `mean` is taken off those that have any known piece."""

    column: int
    pieces: Pieces
    by_word: csr_array  # (rows, words), over each row's length
    by_piece: csr_array  # (words, pieces)
    lengths: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, sample: Sample, column: int, pieces: Pieces, most_entries: int) -> "TextBlock":
        """Of as many of the first rows as `most_entries` allow. It still has to be `centred`."""
        words: dict[str, int] = {}
        rows, columns, entries, features = [], [], 0, pieces.features
        for batch in in_batches(_texts(sample, column)):
            known = len(words)
            rows.append(count_words(batch, words))
            rows[-1].sum_duplicates()
            columns.append(count_pieces(list(words)[known:], pieces.numbers))
            entries += rows[-1].nnz + columns[-1].nnz + _ENTRIES_A_NEW_WORD * (len(words) - known)
            if entries > most_entries:
                break
        for each in rows:
            each.resize(each.shape[0], len(words))
        by_word, by_piece = vstack(rows, "csr"), vstack(columns, "csr")
        lengths = np.sqrt(by_word @ (by_piece @ features**2))
        by_piece.data *= features[by_piece.indices]
        by_word.data /= np.where(lengths > 0, lengths, np.float32(1)).repeat(np.diff(by_word.indptr))
        return cls(column, pieces, by_word, by_piece, lengths, np.zeros(len(features), np.float32))

    def centred(self, rows: int, ranks: Ranks) -> "TextBlock":
        """Of the first `rows`."""
        block = (
            self
            if rows == len(self.lengths)
            else replace(self, by_word=self.by_word[:rows], lengths=self.lengths[:rows])
        )
        total = ranks.add_up(block.transposed_times(np.ones((rows, 1), np.float32)))[:, 0]
        return replace(block, mean=total / max(1, ranks.total(np.count_nonzero(block.lengths))))

    def lexicon(self, weights: np.ndarray, all_rows: int, ranks: Ranks) -> Lexicon:
        features, lengths = self.pieces.features[:, None], self.lengths[self.lengths > 0]
        table = np.hstack([weights * features, features**2])
        rows = (self.pieces.share * all_rows).round().astype(np.int64)
        usual = ranks.gather(float(np.median(lengths)) if len(lengths) else 1.0)[0]
        return Lexicon(self.column, tuple(self.pieces.numbers), table, rows, (self.mean @ weights).astype(float), usual)

    @property
    def size(self) -> int:
        return len(self.mean)

    def times(self, weights: np.ndarray) -> np.ndarray:
        return self.by_word @ (self.by_piece @ weights) - np.outer(self.lengths > 0, self.mean @ weights)

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        return self.by_piece.T @ (self.by_word.T @ by_row) - np.outer(self.mean, (self.lengths > 0) @ by_row)

    def squares_times(self, by_row: np.ndarray) -> np.ndarray:
        # Pieces of one word move together, so their own squares would mislead: one figure serves all.
        return np.zeros((self.size, by_row.shape[1]), np.float32) + by_row.sum(0) / max(100, self.size) * 10


def _texts(sample: Sample, column: int) -> list[str]:
    positions, texts = texts_of(sample.table.columns[column])
    return [texts[position] for position in positions[sample.source].tolist()]
