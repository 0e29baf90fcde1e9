"""Checks of the paths that a command is given, made before its work begins."""

import os
from pathlib import Path

from viashap.estimators.loading import load
from viashap.estimators.tabular import TabularEstimator
from viashap.notices import InputError


def check_output(output: Path | None, *inputs: Path | None, is_folder: bool = False) -> None:
    if output is None:
        return
    for path in filter(None, inputs):
        if output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"The output {output} would change the input {path}. Choose another name.")
    folder = output.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {output}: its folder does not exist.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {output}: its folder is read-only.")
    if output.exists() and not output.is_file() and not is_folder:
        raise InputError(f"Cannot write {output}: it is a folder or a device. Name a file.")


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def load_model(path: Path) -> TabularEstimator:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    model = load(path)
    if not isinstance(model, TabularEstimator):
        raise InputError(f"{path} holds a {type(model).__name__}, and the command line takes models of tables.")
    return model
