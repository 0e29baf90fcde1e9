"""Free text as words and pieces of words, in any script.

A *piece* is a run of letters of a word between spaces: " cat " has " ca", "cat" and "at ", and is one itself.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from viashap.tables.cells import as_level, distinct
from viashap.tables.columns import ABSENT_LEVEL
from viashap.tables.table import Cells

FOLDED_BELOW = 0x30000  # later characters have no case or accents, and are all letters
LONGEST_PART, LONGEST_WORD = 5, 24  # of a piece that is part of a word, and of one that is all of it

_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_BETWEEN_WORDS = ("P", "Z", "Cc", "Cs", "Sm", "Sk")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BATCH_CHARACTERS = 2**21
_MANY_TEXTS, _FEW_TEXTS, _SENTENCE_WORDS = 50, 20, 4
_WORDY_SHARE, _NEW_SHARE = 0.3, 0.05


def fold(character: str) -> str:
    """A letter without its case and accents, a space for what parts words, and nothing for what is invisible."""
    category = unicodedata.category(character)
    if ord(character) >= FOLDED_BELOW:
        return character
    if category == "Cf" or ord(character) in _ACCENTS:
        return ""
    if category.startswith(_BETWEEN_WORDS):
        return " "
    plain = unicodedata.normalize("NFKD", character).translate(_ACCENTS).casefold()
    return next(each for each in (plain, character.lower(), character) if len(each) == 1)


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = fold(chr(code))
        return self[code]


_FOLDING = _Folding()


def words_of(text: str) -> list[str]:
    return text.translate(_FOLDING).split()


def pieces_of(word: str) -> list[str]:
    """Those of one or two letters are for scripts without spaces, so a word in ASCII has none."""
    spaced = f" {word} "
    sizes = range(3 if word.isascii() else 1, LONGEST_PART + 1)
    parts = [spaced[first : first + size] for size in sizes for first in range(len(spaced) - size + 1)]
    return [*parts, spaced] if LONGEST_PART < len(spaced) <= LONGEST_WORD else parts


def is_unspaced(text: str) -> bool:
    """Whether it has letters of a script that puts no spaces between its words."""
    return not text.isascii() and any(unicodedata.name(each, "").startswith(_UNSPACED) for each in text)


def is_free_text(counts: Mapping[str, int]) -> bool:
    """Whether cells with these counts are phrases that keep changing. Names of levels repeat, and ids have no words."""
    if len(counts) <= _FEW_TEXTS:
        return False
    lengths = [_count_words(text[:200]) for text in sorted(counts)[:: 1 + len(counts) // 1000]]
    is_new = sum(count == 1 for count in counts.values()) >= _NEW_SHARE * sum(counts.values())
    is_long, is_wordy = np.median(lengths) >= _SENTENCE_WORDS, np.mean(np.greater(lengths, 1)) >= _WORDY_SHARE
    return bool((is_new and is_long) or (len(counts) > _MANY_TEXTS and is_wordy and (is_new or is_long)))


def texts_of(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """Each cell's position in a list of the different texts, where a missing or absent cell is empty."""
    positions, different = distinct(cells)
    texts = (cell if type(cell) is str else as_level(cell) for cell in different)
    return positions, ["" if text is None or text == ABSENT_LEVEL else text for text in texts]


def in_batches(texts: Iterable[str]) -> Iterator[list[list[str]]]:
    """The words of each text, a bounded number at a time."""
    batch, size = [], 0
    for text in texts:
        batch.append(words_of(text))
        if (size := size + len(text) + 10) >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def count_words(texts: list[list[str]], numbers: dict[str, int]) -> csr_array:
    """(texts, words), with a 1 for each word in its order. New words join `numbers`."""
    for word in dict.fromkeys(chain.from_iterable(texts)):
        numbers.setdefault(word, len(numbers))
    return _ones(list(map(len, texts)), map(numbers.__getitem__, chain.from_iterable(texts)), len(numbers))


def count_pieces(words: Iterable[str], numbers: Mapping[str, int]) -> csr_array:
    """(words, pieces), of the pieces that have `numbers`."""
    found = [[numbers[each] for each in pieces_of(word) if each in numbers] for word in words]
    return _ones(list(map(len, found)), chain.from_iterable(found), len(numbers))


def piece_counts(words: list[tuple[str, int]]) -> Counter[str]:
    """How often each piece occurs, from how often each word does."""
    counts: Counter[str] = Counter()
    for word, count in words:
        counts.update({each: count for each in pieces_of(word) if len(each) > 2 or is_unspaced(each)})
    return counts


def _ones(lengths: list[int], columns: Iterable[int], width: int) -> csr_array:
    ends, indices = np.cumsum([0, *lengths], dtype=np.int32), np.fromiter(columns, np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, ends), (len(lengths), width))


def _count_words(text: str) -> int:
    """Of those without digits. Where there are no spaces, two letters stand for a word."""
    tokens = text.split()
    plain = sum(any(map(str.isalpha, token)) and not any(map(str.isdigit, token)) for token in tokens)
    return max(plain, sum(map(is_unspaced, text)) // 2) if not text.isascii() else plain
