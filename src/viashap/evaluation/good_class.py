"""Which of two classes is the good outcome: the one that earns points, and that an approval hopes for."""

from collections.abc import Sequence
from typing import Any

from viashap.model.outputs import Outputs
from viashap.notices import InputError
from viashap.tables.cells import FLAGS, as_level


def evident_good_class(classes: Sequence[Any]) -> int | None:
    """The position of 0, False or no, where the labels are such a flag of the bad event. Otherwise None.

    The order of other labels says nothing: `default` sorts before `repaid`, and `bad` before `good`, but `active`
    before `churned`.
    """
    spellings = [str(as_level(label)).strip().lower() for label in classes]
    for no, yes in FLAGS:
        if sorted(spellings) == sorted([no, yes]):
            return spellings.index(no)
    return None


def good_class(classes: Sequence[Any], good: Any = None) -> int:
    """The position, among two classes, of the one named `good`, or else of the evident one.

    Raises:
        InputError: If `good` is no class, or if it is None and the labels do not show which is good.
    """
    if good is not None:
        outputs = Outputs(list(classes[1:]), list(classes), "log-odds")
        return outputs.choices.index(outputs.one(good, "good"))
    evident = evident_good_class(classes)
    if evident is None:
        raise InputError(
            f"Points and approvals need to know the good outcome, and the labels {classes[0]!r} and {classes[1]!r} do "
            "not show which it is. Name it with good.",
            parameter="good",
        )
    return evident
