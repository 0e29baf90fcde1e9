"""The pieces of a text column's words, as features of the ridge.

Rows × pieces would be too large to hold, so it stays a product: rows × words, times words × pieces.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, vstack

from viashap.fitting.ranks import Ranks
from viashap.fitting.sampling import Sample
from viashap.limits import MAX_PIECES
from viashap.tables.expansions.lexicon import Lexicon
from viashap.tables.people import FEWEST_HOLDERS
from viashap.tables.words import count_pieces, count_words, in_batches, piece_counts, pieces_of, texts_of

_SAMPLED_WORDS = 2_000_000  # of the texts, which are enough to find the common pieces
_LISTED_LETTERS = 400_000  # of the commonest words. Bounds the time spent on cutting words into pieces
_ENTRIES_A_NEW_WORD = 16  # of the matrices, that would take as much memory
_WHOLE_WORD = 2.0  # its feature, against that of a part of a word


@dataclass(frozen=True)
class Pieces:
    """Those that enough rows have, or enough subjects where they are known. A rarer one could be somebody's name."""

    numbers: dict[str, int]
    share: np.ndarray  # of the rows, that have each

    @classmethod
    def of(cls, sample: Sample, column: int) -> "Pieces":
        words: Counter[str] = Counter()
        holders: defaultdict[str, set[int]] = defaultdict(set)
        rows = 0
        words_seen = 0
        texts = chain.from_iterable(in_batches(_texts(sample, column)))
        for text, subjects in zip(texts, _subjects(sample, column), strict=True):
            different = dict.fromkeys(text)
            words.update(different.keys())
            _add_holders(holders, different, subjects)
            rows += 1
            words_seen += len(text)
            if words_seen > _SAMPLED_WORDS:
                break

        letters = np.cumsum([len(word) for word, _ in words.most_common()])
        listed = words.most_common(int(letters.searchsorted(_LISTED_LETTERS)))
        piece_holders: defaultdict[str, set[int]] = defaultdict(set)
        for word, _ in listed:
            _add_holders(piece_holders, pieces_of(word), holders[word])
        counts = piece_counts(listed).most_common()
        kept = [(piece, count) for piece, count in counts if len(piece_holders[piece]) >= FEWEST_HOLDERS][:MAX_PIECES]
        shares = np.array([count / rows for _, count in kept]).clip(max=1)
        return cls({piece: number for number, (piece, _) in enumerate(kept)}, shares)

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
        rows = []
        columns = []
        entries = 0
        features = pieces.features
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
        by_word = vstack(rows, "csr")
        by_piece = vstack(columns, "csr")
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
        features = self.pieces.features[:, None]
        lengths = self.lengths[self.lengths > 0]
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


def _subjects(sample: Sample, column: int) -> list[list[int]]:
    """For each row, who wrote its text: its subject, or else the table's rows with that text, which it may merge."""
    if sample.group is not None:
        return [[subject] for subject in sample.group.tolist()]
    positions, texts = texts_of(sample.table.columns[column])
    rows_with_text: list[list[int]] = [[] for _ in texts]
    for row, position in enumerate(positions.tolist()):
        if len(rows_with_text[position]) < FEWEST_HOLDERS:
            rows_with_text[position].append(row)
    return [rows_with_text[position] for position in positions[sample.source].tolist()]


def _add_holders(holders: defaultdict[str, set[int]], keys: Iterable[str], subjects: Iterable[int]) -> None:
    """A set stops growing once it is large enough, which bounds the memory."""
    for key in keys:
        if len(holders[key]) < FEWEST_HOLDERS:
            holders[key].update(subjects)
