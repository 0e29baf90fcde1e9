"""Free text as words and pieces of words, in any script.

A *piece* is a run of letters of a word between spaces: " cat " has " ca", "cat" and "at ", and is one itself.

Signs part words, so "HER2+" has the word "her2". The text is then read a second time with its signs, as *signed
words*: of those, only the pieces that hold a sign count, such as "r2+ ".
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from viashap.tables.cells import as_level, distinct
from viashap.tables.columns import ABSENT_LEVEL
from viashap.tables.table import Cells

FOLDED_BELOW = 0x30000  # later characters have no case or accents, and are all letters
LONGEST_PART = 5  # of a piece that is part of a word
LONGEST_WORD = 24  # of a piece that is a whole word, with its two spaces

_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_SIGNS = ("P", "Sm", "Sk")  # these and the next are Unicode's general categories
_SPACES = ("Z", "Cc", "Cs")
_PROSE_MARKS = frozenset(".,'\"`´‘’‚“”„«»、。…_")  # signs that say nothing of the word beside them
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BATCH_CHARACTERS = 2**21  # bounds the memory that lists of words take
_FEW_TEXTS = 20  # different cells, which are the answers of a form however long they are
_MANY_TEXTS = 50  # different cells, from which short phrases such as job titles count as text too
_SENTENCE_WORDS = 4  # names of levels seldom have as many
_WORDY_SHARE = 0.3  # of the different cells, that have more than one word
_NEW_SHARE = 0.05  # of the rows, whose cell no other row has


def fold(character: str) -> str:
    """A letter without its case and accents, a space for what parts words, and nothing for what is invisible."""
    category = unicodedata.category(character)
    if ord(character) >= FOLDED_BELOW:
        return character
    if category == "Cf" or ord(character) in _ACCENTS:
        return ""
    if category.startswith(_SIGNS + _SPACES):
        return " "
    plain = unicodedata.normalize("NFKD", character).translate(_ACCENTS).casefold()
    return next(each for each in (plain, character.lower(), character) if len(each) == 1)


def fold_with_signs(character: str) -> str:
    """As `fold`, but a sign stays, in its plainest form."""
    if fold(character) != " " or not _is_sign(character):
        return fold(character)
    plain = unicodedata.normalize("NFKC", character)
    if character in _PROSE_MARKS or plain in _PROSE_MARKS:
        return " "
    if plain == "−" or unicodedata.category(character) == "Pd":
        return "-"
    return plain if len(plain) == 1 and _is_sign(plain) else character


def has_sign(text: str) -> bool:
    """Of folded text."""
    return not text.strip().isalnum() and any(map(_is_sign, text))


class _Folding(dict[int, str]):
    """A table for `str.translate`, which is filled as characters are met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self.rule = rule

    def __missing__(self, code: int) -> str:
        self[code] = self.rule(chr(code))
        return self[code]


_FOLDING = _Folding(fold)
_FOLDING_WITH_SIGNS = _Folding(fold_with_signs)


def words_of(text: str) -> list[str]:
    """Its words, and then its signed words."""
    plain = text.translate(_FOLDING)
    signed = text.translate(_FOLDING_WITH_SIGNS)
    return plain.split() if plain == signed else [*plain.split(), *filter(has_sign, signed.split())]


def pieces_of(word: str) -> list[str]:
    """Those of one or two letters are for scripts without spaces, so a word in ASCII has none."""
    spaced = f" {word} "
    sizes = range(3 if word.isascii() else 1, LONGEST_PART + 1)
    parts = [spaced[first : first + size] for size in sizes for first in range(len(spaced) - size + 1)]
    if LONGEST_PART < len(spaced) <= LONGEST_WORD:
        parts.append(spaced)
    return list(filter(has_sign, parts)) if has_sign(word) else parts


def is_unspaced(text: str) -> bool:
    """Whether it has letters of a script that puts no spaces between its words."""
    return not text.isascii() and any(unicodedata.name(each, "").startswith(_UNSPACED) for each in text)


def is_free_text(counts: Mapping[str, int]) -> bool:
    """Whether cells with these counts are phrases that keep changing. Names of levels repeat, and ids have no words."""
    if len(counts) <= _FEW_TEXTS:
        return False
    lengths = [_count_words(text[:200]) for text in sorted(counts)[:: 1 + len(counts) // 1000]]
    is_new = sum(count == 1 for count in counts.values()) >= _NEW_SHARE * sum(counts.values())
    is_long = np.median(lengths) >= _SENTENCE_WORDS
    is_wordy = np.mean(np.greater(lengths, 1)) >= _WORDY_SHARE
    return bool((is_new and is_long) or (len(counts) > _MANY_TEXTS and is_wordy and (is_new or is_long)))


def texts_of(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """Each cell's position in a list of the different texts, where a missing or absent cell is empty."""
    positions, different = distinct(cells)
    texts = (cell if type(cell) is str else as_level(cell) for cell in different)
    return positions, ["" if text is None or text == ABSENT_LEVEL else text for text in texts]


def in_batches(texts: Iterable[str]) -> Iterator[list[list[str]]]:
    """The words of each text, a bounded number at a time."""
    batch = []
    size = 0
    for text in texts:
        batch.append(words_of(text))
        size += len(text) + 10  # an empty text takes memory too
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch = []
            size = 0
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


@cache
def _is_sign(character: str) -> bool:
    return unicodedata.category(character).startswith(_SIGNS)


def _ones(lengths: list[int], columns: Iterable[int], width: int) -> csr_array:
    ends = np.cumsum([0, *lengths], dtype=np.int32)
    indices = np.fromiter(columns, np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, ends), (len(lengths), width))


def _count_words(text: str) -> int:
    """Of those without digits. Where there are no spaces, two letters stand for a word."""
    tokens = text.split()
    plain = sum(any(map(str.isalpha, token)) and not any(map(str.isdigit, token)) for token in tokens)
    return max(plain, sum(map(is_unspaced, text)) // 2) if not text.isascii() else plain
