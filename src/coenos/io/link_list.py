"""Link lists: a row a link, with its source, its target and perhaps its weight."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from coenos.io.link_rows import Rows
from coenos.io.network_data import LinkedNodes, Links, Nodes, distinct

_HEADER = re.compile(
    r"""^[ \t]*"?(?:source|from|node[ _]?1)"?(?:[ \t]*[,;][ \t]*|[ \t]+)"?(?:target|to|node[ _]?2)"?
    (?:[ \t,;].*)?$""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_COLUMNS = ("source", "target")


def looks_like_links(start: str) -> bool:
    """Whether text has a source and target header, or only spaced rows of 2 or 3 numbers."""
    lines = [line for _, line in islice(Rows("", 1, start).lines(), 20)]
    numbers = all(re.fullmatch(r"\d+\s+\d+(\s+\S+)?\s*(#.*)?", line) for line in lines)
    return bool(lines and numbers) or _HEADER.search("\n".join(lines[:10])) is not None


def parse_link_list(text: str, file: str) -> LinkedNodes:
    """Read links between numbered or named nodes.

    Examples
    --------
    >>> parse_link_list("from,to,weight\\nEquus,Bos,2", "links.csv").nodes.names.tolist()
    ['Equus', 'Bos']
    """
    rows = _below_header(text, file)
    if (numbers := rows.clean_numbers(2)) is None:
        parsed = list(rows.weighted(_COLUMNS))
        ends = [cell for _, cells, _ in parsed for cell in cells]
        weights = np.array([weight for _, _, weight in parsed])
        if not all(map(str.isdecimal, ends)) or max(map(len, ends), default=0) > 9:
            known: dict[str, int] = {}
            at = np.array([known.setdefault(name, len(known)) for name in ends])
            return LinkedNodes(Nodes.named(list(known)), Links(at[::2], at[1::2], weights))
        numbers = np.array(ends, np.int64).reshape(-1, 2), weights
    ids, at = distinct(numbers[0])
    nodes = replace(Nodes.named(list(map(str, ids.tolist()))), ids=ids)
    return LinkedNodes(nodes, Links(at[:, 0], at[:, 1], numbers[1]))


def _below_header(text: str, file: str) -> Rows:
    header = _HEADER.search(text, 0, 10_000)
    start = header.end() if header else 0
    rows = Rows(file, text.count("\n", 0, start) + 1, text[start:])
    first = header[0] if header else next(Rows(file, 1, text[:10_000]).lines(), (0, ""))[1]
    if not header and re.match(r"\d+ +\d", first):
        return rows
    unquoted = re.sub(r'"[^"]*"', "", first)
    rows = replace(rows, separator=next((mark for mark in "\t;," if mark in unquoted), None))
    return _weights_third(rows, header[0]) if header else rows


def _weights_third(rows: Rows, header: str) -> Rows:
    """Put the column named weight third, as Gephi's lists have their type and id before it."""
    names = [name.lower() for name in next(replace(rows, text=header).fields())[1]]
    if "weight" not in names[3:]:
        return rows
    lines = [""] * (rows.text.count("\n") + 1)
    for line, cells in rows.fields():
        kept = [*cells[:2], *cells[names.index("weight") :][:1]]
        lines[line - rows.first_line] = "\t".join(kept)
    return replace(rows, text="\n".join(lines), separator="\t")
