"""Who hears of a fit's epochs: a progress bar, the log, and the user's callback."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm.auto import tqdm

Record = dict[str, Any]  # of one epoch
History = list[Record]

_LOG = logging.getLogger("viashap")
_SHOWN = {"val_prediction_loss": "held-out loss", "val_loss": "held-out loss", "loss": "loss"}


def with_prediction_losses(losses: Record) -> Record:
    """Every history has these columns, even that of a fit with no other loss."""
    return losses | {name.replace("loss", "prediction_loss"): loss for name, loss in losses.items()}


@dataclass
class Progress:
    """One for all the stages of a fit. Once the callback has returned True, the fit `is_stopped`."""

    is_shown: bool = False
    callback: Callable[[Record], Any] | None = None
    is_stopped: bool = False
    fixed_title: str | None = None  # stands for the title of every stage of a preliminary fit

    @contextmanager
    def stage(self, title: str, epochs: int, done: int, is_first_rank: bool) -> Iterator[Callable[[Record], None]]:
        """Gives the function to call with each epoch's record."""
        title = self.fixed_title or title
        if is_first_rank:
            _LOG.info("%s.", title)
        with tqdm(
            None, title, epochs, initial=done, unit="epoch", disable=not (self.is_shown and is_first_rank)
        ) as bar:

            def report(record: Record) -> None:
                name = next(name for name in _SHOWN if name in record)
                bar.set_postfix_str(f"{_SHOWN[name]} {record[name]:.4g}", refresh=False)
                bar.update()
                self.is_stopped = self.callback is not None and bool(self.callback(dict(record)))

            yield report
            bar.total = bar.n
