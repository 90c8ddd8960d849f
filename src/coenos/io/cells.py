"""The cells of a table, each a small code into one vocabulary of its distinct words.

Tables repeat themselves, so words are cleaned, parsed and classified once each.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coenos.arrays import Array, Ints
from coenos.io.files import check_shape

BLANK = 0  # the code of an empty cell


@dataclass(frozen=True)
class Entries:
    """Some cells of a table, as parallel arrays."""

    rows: Ints
    columns: Ints
    codes: Ints

    def __getitem__(self, which: Array) -> "Entries":
        return Entries(self.rows[which], self.columns[which], self.codes[which])


@dataclass(frozen=True)
class _Block:
    start: int
    local: Ints  # columns by rows, in the narrowest type
    codes: Ints  # of each local number


class Cells:
    """The cells of a table, from batches of rows that are each a list of text columns."""

    def __init__(self, batches: Iterable[Sequence[Any]], width: int, where: str) -> None:
        self.width, self.n_rows = width, 0
        pieces, vocabularies = [], [pa.array([""], pa.string())]
        for columns in batches:
            if not (length := len(columns[0])):
                continue
            check_shape(where, self.n_rows + length, width)
            encoded = pa.concat_arrays(columns).fill_null("").dictionary_encode()
            narrow = np.min_scalar_type(len(encoded.dictionary))
            pieces.append((self.n_rows, encoded.indices.to_numpy().astype(narrow)))
            vocabularies.append(encoded.dictionary)
            self.n_rows += length
        raw = pa.concat_arrays(vocabularies).dictionary_encode()
        tidy = clean(raw.dictionary).dictionary_encode()
        codes = tidy.indices.to_numpy()[raw.indices.to_numpy()]
        parts = np.split(codes, np.cumsum([len(words) for words in vocabularies]))[1:]
        self.words = pd.Series(tidy.dictionary, dtype="str")
        self._blocks = [
            _Block(start, local.reshape(width, -1), part)
            for (start, local), part in zip(pieces, parts, strict=False)
        ]

    def column(self, position: int) -> Ints:
        parts = [block.codes.take(block.local[position]) for block in self._blocks]
        return np.concatenate([np.empty(0, np.int32), *parts])

    def row(self, position: int) -> Ints:
        block = next(block for block in reversed(self._blocks) if block.start <= position)
        return block.codes[block.local[:, position - block.start]]

    def find(self, chosen: Array) -> Entries:
        """The cells whose word is marked in ``chosen``."""
        found = [np.empty((3, 0), np.int32)]
        for block in self._blocks:
            if (marked := chosen[block.codes]).any():
                flat = np.flatnonzero(_look_up(marked, block.local))
                columns, rows = np.divmod(flat, block.local.shape[1])
                codes = block.codes[block.local.ravel()[flat]]
                found.append(np.array([rows + block.start, columns, codes], np.int32))
        return Entries(*np.concatenate(found, axis=1))

    def filled(self) -> tuple[Ints, Ints]:
        """The number of cells that are not empty, in each row and in each column."""
        by_row, by_column = np.empty(self.n_rows, np.int32), np.zeros(self.width, np.int64)
        for block in self._blocks:
            full = _look_up(block.codes != BLANK, block.local)
            by_row[block.start : block.start + full.shape[1]] = full.sum(axis=0, dtype=np.int32)
            by_column += full.sum(axis=1, dtype=np.int32)
        return by_row, by_column


def text_columns(rows: Sequence[Sequence[str]], columns: Iterable[int]) -> list[Any]:
    """Rows of any length as a batch for `Cells`."""
    return [
        pa.array([row[at] if at < len(row) else "" for row in rows], pa.string()) for at in columns
    ]


def clean(words: Any) -> Any:
    """Remove what nobody sees or meant: padding, and the apostrophe that guards a formula."""
    words = pc.utf8_trim(words, " \t\r\n\0\xa0\ufeff\u200b\u3000")
    words = pc.replace_substring_regex(words, r"^'([=+\-@\t\r])", r"\1")
    accented = pc.invert(pc.string_is_ascii(words))
    composed = pd.Series(words.filter(accented), dtype="str").str.normalize("NFC")
    composed = composed.str.replace("\xa0", " ", regex=False)
    return pc.replace_with_mask(words, accented, pa.array(composed.tolist(), pa.string()))


def clean_row(row: Sequence[str]) -> list[str]:
    words: list[str] = clean(pa.array(row, pa.string())).to_pylist()
    return words


def _look_up(marked: Array, local: Ints) -> Array:
    """``marked[local]``. Mostly one or two words are set apart, and comparing is then faster."""
    common = marked.sum() > len(marked) / 2
    rare = np.flatnonzero(marked != common).tolist()
    if len(rare) > 4:
        return marked.take(local)
    result = np.full(local.shape, common)
    for code in rare:
        result ^= local == code
    return result
