"""Cutting delimited text into runs of whole rows, which can be parsed side by side."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, TypeVar

import numpy as np

from coenos.errors import InputError
from coenos.io.files import damaged

MAX_LINE_BYTES = 16 << 20
MAX_WORKERS = 4  # each holds a few chunks in memory

_Result = TypeVar("_Result")
_SEARCHED_LINES = 1000


def utf8_pieces(stream: IO[bytes], encoding: str, size: int, where: str) -> Iterator[bytes]:
    """A file's content as UTF-8, about ``size`` bytes at a time."""
    pieces = iter(lambda: stream.read(size), b"")
    if encoding == "utf_8":
        yield from pieces
        return
    try:
        yield from (text.encode() for text in codecs.iterdecode(pieces, encoding))
    except UnicodeError:
        raise damaged(where, "its text encoding breaks off or changes") from None


def whole_rows(
    pieces: Iterable[bytes], skip: int, quoted: bool, where: str
) -> Iterator[memoryview]:
    """Chunks that each end with a row, after the first ``skip`` lines."""
    top = re.compile(rb"(?:[^\r\n]*+(?:\r\n|\r(?=[^\n])|\n)){%d}" % skip)
    rest, started = b"", False
    for piece in pieces:
        rest += piece
        if not started and (found := top.match(rest)):
            rest, started = rest[found.end() :], True
        if started and (end := _last_row_end(rest, quoted)):
            yield memoryview(rest)[:end]
            rest = rest[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise endless(where)
    if rest and started:
        yield memoryview(rest)


def in_order(
    function: Callable[[memoryview], _Result], chunks: Iterable[memoryview], workers: int
) -> Iterator[_Result]:
    """Map over the chunks in threads, reading no further ahead than they can work."""
    if workers == 1:
        yield from map(function, chunks)
        return
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(workers := min(workers, MAX_WORKERS)) as pool:
        for chunk in chunks:
            pending.append(pool.submit(function, chunk))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def endless(where: str) -> InputError:
    return InputError(
        f"{where} has a row or a quoted value that runs on for megabytes, past the limit. "
        "Check that it is a table, and that its quotation marks are closed."
    )


def _last_row_end(data: bytes, quoted: bool) -> int:
    """The last line end outside quotation marks: an even number of them come before it.

    A lone mark, as in 5" pots, upsets that count; then any line end will do.
    """
    ending = b"\n" if b"\n" in data else b"\r"
    end = last = data.rfind(ending, 0, len(data) - (ending == b"\r")) + 1
    marks = int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord('"'))) if quoted else 0
    for _ in range(_SEARCHED_LINES):
        if marks % 2 == 0:
            return end or (last if data.count(ending) > 50 else 0)
        earlier = data.rfind(ending, 0, end - 1) + 1
        marks, end = marks - data.count(b'"', earlier, end), earlier
    return last
