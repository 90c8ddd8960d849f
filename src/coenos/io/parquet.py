"""Parquet files."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from coenos.io.cells import Batch, Cells
from coenos.io.files import FREE_BYTES, MAX_BYTES, check_shape, check_size, damaged
from coenos.io.sheet import Body, Header

_BATCH_CELLS = 2_000_000


class ParquetSheet:
    """A Parquet file. An index that pandas stored comes first, as in its CSV files."""

    kind = "Parquet"
    typed = True

    def __init__(self, path: Path) -> None:
        self._path, self.where = path, path.name
        try:
            with parquet.ParquetFile(path) as file:
                schema, details = file.schema_arrow, file.metadata
        except (pa.ArrowException, OSError) as error:
            raise damaged(self.where, error) from None
        self._n_rows = details.num_rows
        size = sum(details.row_group(at).total_byte_size for at in range(details.num_row_groups))
        check_size(self.where, size, path.stat().st_size, MAX_BYTES)
        stored = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
        index = [name for name in stored if isinstance(name, str)]
        # pandas stores consecutive labels as a rule, not as a column.
        self._ranges = [r for r in stored if isinstance(r, dict) and (r["name"] or r["start"])]
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        self._fields = index + [name for name in flat if name not in index]
        names = ["" if name.startswith("__index_level_") else name for name in self._fields]
        self.head = [[rule["name"] or "" for rule in self._ranges] + names]

    def body(self, header: Header, columns: Sequence[int]) -> Body:
        check_shape(self.where, self._n_rows, len(columns))
        try:
            cells = Cells(self._batches(columns), len(columns), self.where)
        except (pa.ArrowException, OSError) as error:
            raise damaged(self.where, error) from None
        return Body(cells, np.arange(cells.n_rows) + 1)

    def _batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        rules = [self._ranges[at] for at in columns if at < len(self._ranges)]
        names = [self._fields[at - len(self._ranges)] for at in columns[len(rules) :]]
        done = 0
        with parquet.ParquetFile(self._path, read_dictionary=names) as file:
            length = min(max(_BATCH_CELLS // len(columns), 1), 8192)
            for batch in file.iter_batches(length, columns=names, use_threads=False):
                rows = np.arange(done, done := done + len(batch))
                size = sum(map(_unpacked_size, batch.columns))
                check_size(self.where, size, size, FREE_BYTES)
                labels = [pa.array(rule["start"] + rule["step"] * rows) for rule in rules]
                texts = [column.cast(pa.string()) for column in (*labels, *batch.columns)]
                yield Batch.encode(texts, len(columns))


def _unpacked_size(column: Any) -> int:
    """Parquet stores a repeated text once, however long it is."""
    if not pa.types.is_dictionary(column.type):
        return int(column.nbytes)
    lengths = pc.binary_length(column.dictionary.cast(pa.string())).take(column.indices)
    return int(pc.sum(lengths).as_py() or 0)
