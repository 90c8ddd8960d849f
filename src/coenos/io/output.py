"""A folder of results that is written whole, and never over a user's own files."""

import csv
import json
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coenos.arrays import Floats
from coenos.errors import InputError, quote_some
from coenos.provenance import file_hash

if TYPE_CHECKING:
    import pandas as pd

SUMMARY = "summary.json"

# What a spreadsheet would run, apart from plain numbers and coordinate pairs.
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_FORMULA = re.compile(rf"(?!{_NUMBER}(?:[,_ ]+{_NUMBER})*\Z)[=+\-@\t\r]")


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula.

    Examples
    --------
    >>> [as_text(label) for label in ("=cmd()", "-33.9, 18.4", "Equus")]
    ["'=cmd()", '-33.9, 18.4', 'Equus']
    """
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_csv(table: "pd.DataFrame", path: Path, *, append: bool = False, digits: int = 6) -> None:
    """Write the columns of ``table`` as UTF-8, for programs and spreadsheets alike.

    Floats keep ``digits`` significant digits, and all of their whole part.
    """
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv

    floats = [place for place, dtype in enumerate(table.dtypes) if dtype.kind == "f"]
    rounded = _rounded(table.iloc[:, floats].to_numpy(np.float64, na_value=np.nan).T, digits)
    ready = dict(zip(floats, rounded, strict=True))
    columns = [
        pa.array(ready[place] if place in ready else _cells(table.iloc[:, place]), from_pandas=True)
        for place in range(table.shape[1])
    ]
    # Arrow quotes either all text or none.
    needs_quotes = any(
        pa.compute.any(pa.compute.match_substring_regex(column, '[",\r\n]')).as_py()
        for column in columns
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    )
    quoting = "needed" if needs_quotes else "none"
    options = pa.csv.WriteOptions(include_header=False, quoting_style=quoting)
    with path.open("a" if append else "w", encoding="utf-8", newline="") as stream:
        if not append:
            csv.writer(stream, lineterminator="\n").writerow(map(as_text, table.columns))
            stream.flush()
        pa.csv.write_csv(pa.table(columns, [""] * len(columns)), stream.buffer, options)


def _cells(column: "pd.Series") -> Any:
    if column.dtype.kind in "iu":
        return column
    codes, values = column.factorize()
    return np.array([*(str(as_text(value)) for value in values), None], dtype=object)[codes]


def _rounded(values: Floats, digits: int) -> Floats:
    with np.errstate(all="ignore"):
        decimals = (digits - 1 - np.floor(np.log10(abs(values)))).clip(0, 300)
        scale = 10.0**decimals
        return np.where(np.isfinite(values), np.rint(values * scale) / scale, values)


def write_json(content: Mapping[str, Any], path: Path) -> None:
    """Write strict JSON: NumPy values become plain ones, and NaN becomes null."""
    text = json.dumps(plain(content), indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def check_folder(folder: Path, command: str, names: Iterable[str] = ()) -> list[str]:
    """Refuse ``folder`` if writing ``names`` there would destroy something.

    Returns the files of an earlier run of ``command`` that nobody has changed since.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Choose a folder for the results (--out).")
    earlier = _earlier_files(folder, command)
    ours = [
        name
        for name, digest in earlier.items()
        if (folder / name).is_file() and file_hash(folder / name) == digest
    ]
    if in_the_way := sorted(name for name in {*names} - {*ours} if (folder / name).exists()):
        raise InputError(
            f"{folder} holds {quote_some(in_the_way)}, which coenos did not write or which "
            "changed since. Move them, or choose another folder (--out)."
        )
    return ours


@contextmanager
def staged_folder(folder: Path, command: str, summary: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a scratch folder whose files replace an earlier run's once all are written.

    ``summary.json`` lists them with their hashes: that is how a later run knows its own.
    """
    check_folder(folder, command)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".coenos-", dir=folder) as scratch:
        stage = Path(scratch)
        yield stage
        files = {
            path.relative_to(stage).as_posix(): file_hash(path)
            for path in sorted(stage.rglob("*"))
            if path.is_file()
        }
        write_json({"command": command, **summary, "files": files}, stage / SUMMARY)
        earlier = check_folder(folder, command, files)
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name in (*files, SUMMARY):
            (stage / name).replace(folder / name)
        for name in {*earlier} - {*files}:
            (folder / name).unlink()


def _earlier_files(folder: Path, command: str) -> dict[str, str]:
    path = folder / SUMMARY
    if not path.exists():
        return {}
    try:
        summary = json.loads(path.read_bytes())
        earlier, files = summary["command"], dict(summary["files"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} was not written by coenos. Move it, or choose another folder (--out)."
        ) from None
    if earlier != command:
        raise InputError(
            f"{folder} holds the results of `coenos {earlier}`. Choose another folder (--out)."
        )
    root = folder.resolve()
    return {
        name: digest
        for name, digest in files.items()
        if (folder / name).resolve().is_relative_to(root)
    }


def plain(value: Any) -> Any:
    """A value in the types that strict JSON has."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
