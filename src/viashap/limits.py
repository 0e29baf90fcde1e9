"""The largest inputs that viashap takes. `docs/limits.md` states them for users."""

MAX_COLUMNS = 10_000
MAX_OUTPUTS = 1_000  # classes, or targets of a regression
MAX_LEVELS = 1_000_000  # kept for one column; rarer ones are pooled
MAX_COMMON_LEVELS = 1_000  # the same for a scorecard or a network, where each level has weights of its own
MAX_PIECES = 131_072  # words and parts of words, kept for one column of text
MAX_TAUGHT_WORDS = 25_000_000  # of all training texts; later rows are scored, and teach no words
MAX_LEARNED_VALUES = 250_000  # columns × outputs, each of which a learned backbone emits for every row
MAX_DENSE_CELLS = 500_000_000  # of a sparse matrix
MAX_ENUMERATED_PLAYERS = 22
MAX_RESULT_CELLS = 1_000_000_000  # of one explanation held in memory
MAX_IMAGE_CELLS = 2**22  # height × width × channels
MAX_PATCHES = 16_384
MAX_EXACT_PATCHES = 1_024  # finding the quadrature rules takes the fourth power of this
MAX_REFERENCE_IMAGES = 100
MIN_IMAGE_SIDE = 5  # anything narrower is far more likely to be a channel axis
