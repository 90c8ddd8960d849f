"""Cornell Ecology Program files, condensed and full, as Canoco and TWINSPAN read them."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from coenos.arrays import Ints
from coenos.community import Community
from coenos.errors import InputError
from coenos.grouping import sum_cells
from coenos.io.files import damaged, read_text
from coenos.io.records import Reading

_FORMAT_LINE = re.compile(r"(?i)\s*(\(\s*[\dxt, ]*I\d+\s*,[\dxtife.,/() ]*\))\s*(\d+)?\s*")
_ITEM = re.compile(r"(\d*)(?:([IFE])(\d+)(?:\.(\d+))?|(X)|T(\d+)|(/))")
_NAME_WIDTH, _NAMES_A_LINE = 8, 10
_MAX_FORMAT_CHARACTERS = 2_000_000

# One line of a record: the start, the end and the implied decimals of each number.
_Fields = list[tuple[int, int, int]]


def is_cornell(start: str) -> bool:
    lines = start[:2000].splitlines()
    return len(lines) > 2 and bool(_FORMAT_LINE.fullmatch(lines[1]))


def read_cornell(path: Path) -> Reading:
    """Read a title, a Fortran format, the samples up to number 0, and then the names."""
    lines = read_text(path).split("\n")
    format_line = _FORMAT_LINE.fullmatch(lines[1])
    assert format_line is not None
    layout = _layout(format_line[1], path.name)
    count, start = (format_line[2], 2) if format_line[2] else (lines[2].strip(), 3)
    if not count.isdigit():
        raise InputError(f'{path.name}, line 3: "{count}" should be the number of values a record.')
    condensed = len(re.findall("(?i)I", format_line[1])) > 1
    wanted = 1 + int(count) * (2 if condensed else 1)
    numbered = iter(enumerate(lines[start:], start + 1))
    cells: list[tuple[float, float, float]] = []
    samples = set()
    while (record := _record(numbered, layout, wanted, path.name))[0] > 0:
        samples.add(int(record[0]))
        pairs = (
            zip(record[1::2], record[2::2], strict=True) if condensed else enumerate(record[1:], 1)
        )
        cells += [(record[0], taxon, value) for taxon, value in pairs if taxon > 0 and value]
    if not cells:
        raise InputError(f"{path.name} holds no records: the table is empty. Export it again.")
    sites, taxa, values = np.array(cells).T
    n_taxa = int(taxa.max()) if condensed else int(count)
    present = np.unique(taxa).astype(int) if condensed else np.arange(1, n_taxa + 1)
    order = np.array(sorted(samples))
    rest = [line for _, line in numbered]
    while rest and not rest[-1].strip():
        rest.pop()
    taxon_names, site_names = _names(rest, n_taxa, order[-1], path.name)
    shape = len(order), len(present)
    community = Community.from_matrix(
        sum_cells(np.searchsorted(order, sites), np.searchsorted(present, taxa), values, shape),
        sites=_labels(site_names, order),
        taxa=_labels(taxon_names, present),
    )
    format = f"Cornell {'condensed' if condensed else 'full'}"
    step = f"We read {len(order):,} samples from the file {path.name}, in {format} format."
    return Reading(community.after(step), format, details={"Title": lines[0].strip()})


def _layout(format: str, where: str) -> list[_Fields]:
    """Where the numbers stand on each line that a Fortran format describes."""
    text = format.upper().replace(" ", "").replace("/", ",/,")
    while group := re.search(r"(\d*)\(([^()]*)\)", text):
        if int(group[1] or 1) * len(group[2]) + len(text) > _MAX_FORMAT_CHARACTERS:
            raise InputError(f"{where}, line 2: the format repeats past the limit. Check it.")
        text = text[: group.start()] + f",{group[2]}," * int(group[1] or 1) + text[group.end() :]
    lines: list[_Fields] = [[]]
    position = 0
    for item in filter(None, text.split(",")):
        if not (parts := _ITEM.fullmatch(item)) or len(parts[1]) > 4:
            raise InputError(f'{where}, line 2: "{item}" is no part of a Cornell format. Check it.')
        repeats = int(parts[1] or 1)
        if parts[2]:
            for _ in range(repeats):
                lines[-1].append(
                    (position, position := position + int(parts[3]), int(parts[4] or 0))
                )
        elif parts[7]:
            lines.append([])
            position = 0
        else:
            position = position + repeats if parts[5] else int(parts[6]) - 1
        if len(lines) * len(lines[-1]) > _MAX_FORMAT_CHARACTERS:
            raise InputError(f"{where}, line 2: the format repeats past the limit. Check it.")
    if len(lines) == 1 and (inner := re.fullmatch(r"\s*\(.*,\s*(\([^I]*\))\s*\)", format.upper())):
        lines += _layout(inner[1], where)  # Fortran goes back to the last group for more
    return lines


def _record(
    lines: Iterator[tuple[int, str]], layout: list[_Fields], wanted: int, where: str
) -> list[float]:
    """The next sample's number and values. The record that ends the data starts with 0."""
    record: list[float] = []
    read = 0
    while len(record) < wanted:
        number, line = next(lines, (0, None))
        if line is None:
            raise damaged(where, "the sample numbered 0, which ends the data, is missing")
        if not record and not line.strip():
            continue
        fields = layout[min(read, len(layout) - 1)][: wanted - len(record)]
        read += 1
        for start, end, decimals in fields:
            text = line[start:end].strip() or "0"
            if not re.fullmatch(r"\+?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?", text):
                if record[:1] == [0]:
                    break
                raise InputError(
                    f'{where}, line {number:,}: "{text}" is not a number of 0 or more. '
                    "Check that the line follows the format on line 2."
                )
            record.append(float(text) / (1 if "." in text else 10**decimals))
        if record == [0] * len(record) and line.strip() == "0":
            break  # some programs end the data with a single short line
    return record


def _names(lines: list[str], n_taxa: int, n_sites: int, where: str) -> tuple[list[str], list[str]]:
    """The names of the taxa and of the samples. The taxa may go on past the last one recorded."""
    while lines and re.fullmatch(r"[ 0.]*0[ 0.]*", lines[0]):
        lines = lines[1:]
    taxon_lines, site_lines = (-(-count // _NAMES_A_LINE) for count in (n_taxa, n_sites))
    if lines and len(lines) < taxon_lines + site_lines and len(lines) != taxon_lines:
        raise damaged(where, "the list of names breaks off")
    split = max(taxon_lines, len(lines) - site_lines)
    starts = range(0, _NAME_WIDTH * _NAMES_A_LINE, _NAME_WIDTH)
    taxa, sites = (
        [line[start : start + _NAME_WIDTH].strip() for line in part for start in starts]
        for part in (lines[:split], lines[split:])
    )
    return taxa, sites


def _labels(names: list[str], numbers: Ints) -> pd.Index:
    """Names, or numbers where there are none. Eight letters may not tell two taxa apart."""
    labels = pd.Series([(names[n - 1] if n <= len(names) else "") or str(n) for n in numbers])
    return pd.Index(
        labels.mask(labels.duplicated(keep=False), labels + [f" ({n})" for n in numbers])
    )
