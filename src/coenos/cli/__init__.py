"""The ``coenos`` command. Its modules import the library only when a command runs."""

import gc
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from coenos._version import __version__
from coenos.cli import commands
from coenos.errors import CoenosWarning, InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 2 for bad input, 1 for a system error."""
    app = App(
        name="coenos",
        help="Community analysis for ecologists and palaeontologists.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        app.command(getattr(import_module(f"{commands.__name__}.{name}"), name))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", CoenosWarning)
            warnings.showwarning = _show_warning
            app(arguments, exit_on_error=False)
    except CycloptsError:
        return 2
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(
            where + (error.strerror or str(error)), 2 if isinstance(error, FileNotFoundError) else 1
        )
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0


def start() -> int:
    """The whole process. Collecting garbage among imported modules takes a tenth of a short run."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def _fail(message: str, status: int) -> int:
    print(f"coenos: error: {message}", file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"coenos: warning: {message}", file=sys.stderr)
