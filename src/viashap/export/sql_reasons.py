"""Each row's strongest reasons in SQL, ranked as `Explanation.reasons` ranks them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from viashap.explanation.reasons import wording_of
from viashap.export.sql_select import Select, case, greatest, number
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.settings import check_option, check_whole
from viashap.tables.selection import select_columns

_NO_COLUMN = -1


@dataclass(frozen=True)
class Reasons:
    """The arguments of `Explanation.reasons`."""

    top: int | None = None
    output: Any = None
    direction: str = "both"
    labels: Mapping[Any, str] | None = None
    exclude: Any = None

    def __post_init__(self) -> None:
        has_choices = self.direction != "both" or any(
            each is not None for each in (self.output, self.labels, self.exclude)
        )
        if self.top is None and has_choices:
            message = "output, direction, labels and exclude choose among a row's reasons. Add top, as in top=4."
            raise InputError(message, parameter="top")


def write_reasons(select: Select, model: ExactModel, values: list[dict[int, Any]], asked: Reasons) -> None:
    """Each rank takes the greatest strength that is left, and the first column that has it, which then drops out."""
    if asked.top is None:
        return
    wording = wording_of(asked.labels or {}, model.encoder.names)
    strengths = _strengths(model, values, asked)
    for rank in range(1, check_whole(asked.top, "top") + 1):
        strengths = {p: select.step(f"strength_{p}_for_{rank}", strength) for p, strength in strengths.items()}
        strongest = select.step(f"strongest_{rank}", greatest([number(0), *strengths.values()]))
        # A value of 0, or of the wrong sign, is no reason.
        holders = [(number(0), _whole(_NO_COLUMN)), *((strength, _whole(p)) for p, strength in strengths.items())]
        column = select.step(f"column_{rank}", case(holders, of=strongest))
        texts = [(_whole(p), select.text(wording[p])) for p in strengths]
        select.result(f"reason_{rank}", case(texts, exp.cast(exp.Null(), "text"), of=column))
        strengths = {p: case([(column.eq(p), number(0))], strength) for p, strength in strengths.items()}


def _strengths(model: ExactModel, values: list[dict[int, Any]], asked: Reasons) -> dict[int, Any]:
    check_option(asked.direction, ("both", "for", "against"), "direction")
    output = model.outputs.one(asked.output)
    excluded = select_columns(asked.exclude, model.encoder.names, "exclude")
    own = {position: value for position, value in values[output.number].items() if position not in excluded}
    if asked.direction == "both":
        return {position: exp.Abs(this=value.copy()) for position, value in own.items()}
    is_rise_a_reason = (asked.direction == "for") == (output.sign > 0)
    return {position: value.copy() if is_rise_a_reason else -value for position, value in own.items()}


def _whole(value: int) -> Any:
    return exp.Literal.number(value)
