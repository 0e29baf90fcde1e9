"""The examples in public docstrings run. A method's example goes on from that of its class."""

import copy
import doctest
import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import viashap.games
import viashap.monitoring
import viashap.report
import viashap.serving
from tests.test_public_surface import RESULTS
from viashap.review.card import Card
from viashap.review.one_way import OneWay
from viashap.review.pair_shape import PairShape
from viashap.review.shapes import Shape
from viashap.settings import Settings

pytestmark = pytest.mark.filterwarnings("error::viashap.ViaShapWarning")

MODULES = viashap, viashap.games, viashap.monitoring, viashap.report, viashap.serving
EXPORTED = [getattr(module, name) for module in MODULES for name in module.__all__]
PUBLIC = {item.__name__: item for item in (*EXPORTED, *RESULTS, Card, Shape, OneWay, PairShape)}
# The examples of other modules run too, where they have any.
MUST_HAVE_EXAMPLES = re.compile(r"viashap\.(estimators|explanation|report|settings)\.")
# These are shown on a table's model or explanation.
NOT_FOR_IMAGES = {"ImageExplanation.multipliers", "ViaShapImageClassifier.save", "ViaShapImageClassifier.set_params"}
INTERNAL = re.compile(r"Card\.(of|sections)|.*_request")


def methods(kind):
    if inspect.isclass(kind) and issubclass(kind, Settings):  # only their fields are public
        return
    parents = [parent for parent in getattr(kind, "__mro__", ()) if parent.__module__.startswith("viashap")]
    for name in sorted({name for parent in parents for name in vars(parent) if not name.startswith("_")}):
        title, member = f"{kind.__name__}.{name}", getattr(kind, name)
        is_function = inspect.isfunction(member) or inspect.ismethod(member)
        if is_function and title not in NOT_FOR_IMAGES and not INTERNAL.fullmatch(title):
            yield title, member


def examples_of(title, item, names):
    return doctest.DocTestParser().get_doctest(item.__doc__ or "", names, title, None, None)


def run(title, item, names):
    """Returns the names that the example leaves."""
    test, output = examples_of(title, item, names), []
    doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False).run(test, out=output.append, clear_globs=False)
    assert not output, "".join(output)
    return test.globs


@pytest.mark.parametrize("name", [name for name, item in PUBLIC.items() if ">>>" in (item.__doc__ or "")])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared = run(name, PUBLIC[name], {name: PUBLIC[name]})
    for title, method in methods(PUBLIC[name]):
        if name == "Comparison" and method.__qualname__ != title:  # it is shown on an `Explanation`
            continue
        own = {key: copy.copy(each) for key, each in shared.items() if isinstance(each, BaseEstimator)}
        run(title, method, shared | own)


@pytest.mark.parametrize("name", [name for name, item in PUBLIC.items() if MUST_HAVE_EXAMPLES.match(item.__module__)])
def test_each_has_an_example_and_describes_its_arguments(name):
    for title, item in (name, PUBLIC[name]), *methods(PUBLIC[name]):
        assert examples_of(title, item, {}).examples, f"{title} has no example"
        if inspect.isroutine(item):
            for argument in inspect.signature(item).parameters.keys() - {"self"}:
                assert re.search(rf"^ +\**{argument}: ", item.__doc__, re.MULTILINE), f"{title} omits {argument}"
