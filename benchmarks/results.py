"""Redraw the study's tables and figures in `docs/results.md` from its records."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.pages import PAGE, redraw
from benchmarks.recording import RECORDS
from benchmarks.results_sections import SECTIONS, Study
from benchmarks.tabular import study_records


def _studies(folder: Path, page: Path) -> list[Study]:
    """Whole fits first, then the longest capped ones."""
    whole, capped = (pd.DataFrame(study_records(folder, is_capped).read()) for is_capped in (False, True))
    studies = [Study(whole, None, page)] if len(whole) else []
    if len(capped):
        cap = capped.max_epochs.max()
        studies.append(Study(capped[capped.max_epochs == cap], cap, page))
    return studies


def _draw(section: Callable[[Study], list[str]], studies: list[Study]) -> list[str]:
    for study in studies:
        if blocks := section(study):
            warning = f"> **Not a result.** Training was capped at epoch {study.cap}, to check that the code runs."
            return [warning, *blocks] if study.cap else blocks
    return ["Not measured yet."]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    parser.add_argument("--page", type=Path, default=PAGE, help="figures go to the folder 'figures' beside it")
    options = parser.parse_args(arguments)
    studies = _studies(options.records, options.page)
    parts = {name: _draw(section, studies) for name, section in SECTIONS.items()}
    try:
        redraw(options.page, parts)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
