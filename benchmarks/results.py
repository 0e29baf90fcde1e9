"""Redraw the study's tables and figures in `docs/results.md` from its records.

Only the text between `<!-- NAME:start -->` and `<!-- NAME:end -->` changes, for the names in SECTIONS.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.recording import RECORDS
from benchmarks.results_sections import SECTIONS, Study
from benchmarks.tabular import study_records

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def _studies(folder: Path, page: Path) -> list[Study]:
    """Whole fits first, then the longest capped ones."""
    whole, capped = (pd.DataFrame(study_records(folder, is_capped).read()) for is_capped in (False, True))
    studies = [Study(whole, None, page)] if len(whole) else []
    if len(capped):
        cap = capped.max_epochs.max()
        studies.append(Study(capped[capped.max_epochs == cap], cap, page))
    return studies


def _draw(section: Callable[[Study], list[str]], studies: list[Study]) -> str:
    for study in studies:
        if blocks := section(study):
            warning = f"> **Not a result.** Training was capped at epoch {study.cap}, to check that the code runs."
            return "\n\n".join([warning, *blocks] if study.cap else blocks)
    return "Not measured yet."


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    parser.add_argument("--page", type=Path, default=PAGE, help="figures go to the folder 'figures' beside it")
    options = parser.parse_args(arguments)
    text, studies = options.page.read_text(encoding="utf-8"), _studies(options.records, options.page)
    for name, section in SECTIONS.items():
        marked = re.search(f"<!-- {name}:start -->(.*?)<!-- {name}:end -->", text, re.DOTALL)
        if not marked:
            parser.error(f"{options.page} lacks the marks <!-- {name}:start --> and <!-- {name}:end -->")
        text = f"{text[: marked.start(1)]}\n\n{_draw(section, studies)}\n\n{text[marked.end(1) :]}"
    options.page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
