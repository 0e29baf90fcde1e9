"""`--reference`: a word, or a file of rows."""

from pathlib import Path

from viashap.cli.known_rows import read_whole
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.model.base import BASELINE, POPULATION


def reference_path(reference: str | None) -> Path | None:
    """The file that `--reference` names, if it names one. A file called population is given as ./population."""
    if reference is None or reference in (POPULATION, BASELINE):
        return None
    if not Path(reference).exists():
        raise FileNotFoundError(
            f"{reference} does not exist. --reference takes a file of rows, or the word population or baseline."
        )
    return Path(reference)


def follow_reference(model: TabularEstimator, reference: str | None, options: FileOptions) -> TabularEstimator:
    """The model, measured from `--reference` if that is given."""
    if reference is None:
        return model
    path = reference_path(reference)
    return model.set_reference(reference if path is None else read_whole(model, path, options))
