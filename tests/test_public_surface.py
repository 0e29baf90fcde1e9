"""Programs rely on every line of `public_surface.txt`. Lines may be added, and gain optional arguments at the end.

`python -m tests.test_public_surface` prints the present surface.
"""

import inspect
from dataclasses import fields
from functools import cached_property
from pathlib import Path

import typer

import viashap
import viashap.monitoring
import viashap.report
import viashap.serving
from viashap.cli.commands import app
from viashap.explanation.audit import Audit
from viashap.explanation.interactions import Interactions
from viashap.games.kernel import Estimate
from viashap.images.curves import Curves
from viashap.images.explanation import ImageExplanation
from viashap.images.plots import ImagePlots
from viashap.plots.accessors import ExplanationPlots, InteractionPlots
from viashap.settings import Settings

# Users are handed these, and never build them.
RESULTS = (
    *(viashap.Explanation, Interactions, ImageExplanation, Audit, Curves, Estimate),
    *(ExplanationPlots, InteractionPlots, ImagePlots),
)


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])


def members(kind):
    own = {name for parent in kind.__mro__ if parent.__module__.startswith("viashap") for name in vars(parent)}
    for name in sorted(name for name in own if not name.startswith("_")):
        member = getattr(kind, name, None)
        if isinstance(member, property | cached_property):
            yield f"{kind.__name__}.{name}"
        elif inspect.isroutine(member) and not name.endswith("_request"):
            yield f"{kind.__name__}.{name}{signature(member)}"


def surface():
    for module in (viashap, viashap.games, viashap.monitoring, viashap.report, viashap.serving):
        for name in sorted(module.__all__):
            if inspect.isclass(item := getattr(module, name)) and issubclass(item, Exception):
                yield f"{module.__name__}.{name}({', '.join(parent.__name__ for parent in item.__bases__)})"
            elif item not in RESULTS:
                yield f"{module.__name__}.{name}{signature(item)}"
                yield from members(item) if inspect.isclass(item) and not issubclass(item, Settings) else ()
    for kind in RESULTS:
        yield from (f"{kind.__name__}.{field.name}" for field in fields(kind) if not field.name.startswith("_"))
        yield from members(kind)
    for name, command in typer.main.get_command(app).commands.items():
        yield f"viashap {name} {' '.join('|'.join(each.opts) for each in command.params)}"


def test_the_public_names_and_signatures_are_pinned():
    assert list(surface()) == Path(__file__).with_name("public_surface.txt").read_text(encoding="utf-8").splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
