"""Open a saved model of any kind."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from coenos.errors import InputError
from coenos.io.storage import read_model

_PACKAGES = ("completion", "distribution", "specimens")


def load(folder: str | PathLike[str]) -> Any:
    """The fitted model in a command's ``--out`` folder, or in one that ``model.save`` wrote."""
    stored = read_model(Path(folder))
    for name in _PACKAGES:
        package = import_module(f"coenos.{name}")
        if stored.kind in package.__all__:
            model = getattr(package, stored.kind)
            if stored.version <= model.format_version:
                return model.from_state(stored.state, stored.version)
    raise InputError(
        f"{folder} holds a {stored.kind} of format {stored.version}, which a newer coenos wrote. "
        "Upgrade coenos to open it."
    )
