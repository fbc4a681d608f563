"""Delimited text, read in blocks so that memory does not grow with the file."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl
from bs4 import UnicodeDammit

from hushfit.actors.errors import BadInput
from hushfit.tables.compression import open_bytes
from hushfit.tables.dialect import Layout, find_layouts, records
from hushfit.tables.header import HEAD_ROWS, used
from hushfit.tables.source import Chunk, Grid, printable, quoted
from hushfit.tables.summaries import refuse_labelled_summary

BLOCK = 2**22
TAIL = 2**14
MAX_LINE = 2**20
ENCODING_SAMPLE = 2**24
NEWLINE, QUOTE = b'\n"'


def open_delimited(path: Path, encoding: str | None) -> list[Grid]:
    encoding = encoding or _encoding_of(path)
    with _open(path, encoding) as text:
        head = list(islice(io.StringIO(_next_block(text, MAX_LINE)), HEAD_ROWS))
    if any("\0" in line for line in head):
        raise BadInput("it holds NUL bytes, so it is not delimited text. Save it as UTF-8 CSV")
    if head:
        head[0] = head[0].lstrip("\ufeff")
    return [
        Grid(
            layout.names,
            partial(_chunks, path, encoding, layout),
            is_text=True,
            is_slow=True,
            assume_mark=layout.assume_mark,
            lone_header=layout.header_line if len(layout.names) == 1 else None,
        )
        for layout in find_layouts(head)
    ]


def _encoding_of(path: Path) -> str:
    with open_bytes(path) as file:
        sample = file.read(ENCODING_SAMPLE)
    while len(sample) > ENCODING_SAMPLE - 64 and sample[-1] >= 0x80:  # end on a whole character
        sample = sample[:-2]
    decoded = UnicodeDammit(sample.ljust(8, b"\n"), user_encodings=["utf-8", "windows-1252"])
    return decoded.original_encoding or "utf-8"


@contextmanager
def _open(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding) as text:
            yield text
    except (UnicodeError, LookupError):
        raise BadInput(
            f"it is not text in the encoding {quoted(encoding)}. Save it as UTF-8"
        ) from None


def _next_block(text: TextIO, size: int) -> str:
    """Whole lines, the last of which ends like the others."""
    block, rest = text.read(size), text.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise BadInput(f"a line is longer than the limit of {MAX_LINE:,} characters")
    block += rest
    return block if not block or block.endswith("\n") else block + "\n"


def _chunks(path: Path, encoding: str, layout: Layout, positions: Sequence[int]) -> Iterator[Chunk]:
    with _open(path, encoding) as text:
        line = sum(1 for _ in islice(text, layout.header_line))
        tail, last = "", 0
        while block := _next_block(text, BLOCK):
            chunk = _read_regular(block.encode(), layout, positions, line)
            if chunk:
                line += len(chunk.places)
            else:
                chunk, line = _read_irregular(block, text, layout, positions, line)
            if len(chunk.places):
                tail, last = (tail + block[-TAIL:])[-TAIL:], chunk.places[-1]
            yield chunk
    rows = ([c.strip(' "') for c in row.split(layout.separator)] for row in tail.splitlines())
    refuse_labelled_summary([row for row in rows if any(row)], f"line {last}")
    yield Chunk([pl.Series(dtype=pl.String)] * len(positions), ())


def _read_regular(data: bytes, layout: Layout, positions: Sequence[int], line: int) -> Chunk | None:
    """Hand Polars a block in which each line is one full row. It would pad or cut any other."""
    if not layout.separator.isascii() or layout.width != len(layout.names):
        return None
    if (rows := _count_regular_lines(data, layout)) is None:
        return None
    chosen = sorted(set(positions))
    frame = pl.read_csv(
        data,
        has_header=False,
        separator=layout.separator,
        schema={str(i): pl.String for i in range(layout.width)},
        columns=chosen,
        null_values="NA",
    )
    if frame.height != rows:
        return None
    return Chunk([frame[:, chosen.index(p)] for p in positions], range(line + 1, line + 1 + rows))


def _count_regular_lines(data: bytes, layout: Layout) -> int | None:
    """None unless every line has all its fields, is not blank, and quotes only whole fields."""
    text, separator = np.frombuffer(data, np.uint8), ord(layout.separator)
    ends, breaks = np.flatnonzero(text == NEWLINE), np.flatnonzero(text == separator)
    if QUOTE in data:
        quotes = np.flatnonzero(text == QUOTE)
        if (np.searchsorted(quotes, ends) % 2).any():
            return None
        outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
        if not np.isin(outside, (separator, NEWLINE, QUOTE)).all():
            return None
        breaks = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
    if (np.diff(np.searchsorted(breaks, ends), prepend=0) != layout.width - 1).any():
        return None
    starts = np.concatenate([[0], ends[:-1] + 1])
    filler = b' \t"' + bytes([separator])
    suspects = np.isin(text[starts], [*filler, NEWLINE]) & np.isin(
        text[ends - 1], [*filler, NEWLINE]
    )
    spans = zip(starts[suspects].tolist(), ends[suspects].tolist(), strict=True)
    return len(ends) if all(data[start:end].strip(filler) for start, end in spans) else None


def _read_irregular(
    block: str, rest: TextIO, layout: Layout, positions: Sequence[int], line: int
) -> tuple[Chunk, int]:
    """Read record by record, past the block's end if a quoted field runs on."""
    rows, places, empty = [], [], []
    done, lines = 0, block.count("\n")
    named = used(layout.names)
    source = chain(io.StringIO(block), iter(partial(rest.readline, MAX_LINE), ""))
    try:
        for end, row in records(source, layout.separator):
            place, done = line + done + 1, end
            if any(row) or (row and layout.width == 1):  # pandas writes a lone missing value as ""
                if len(row) < named or any(row[len(layout.names) :]):
                    raise BadInput(
                        f"line {place} has {len(row)} fields where the header on line "
                        f"{layout.header_line} has {len(layout.names)}: "
                        f"{quoted(layout.separator.join(row))}. Remove notes below the table, "
                        "and quote any value that holds the separator"
                    )
                rows.append(row)
                places.append(place)
            elif len(row) > 1:
                empty.append(place)
            if done >= lines:
                break
    except csv.Error as error:
        raise BadInput(
            f"line {line + done + 1} has a quote that is not closed where its field ends, "
            f"or too long a field ({printable(error)})"
        ) from None
    columns = [pl.Series([row[p] for row in rows], dtype=pl.String) for p in positions]
    return Chunk(columns, places, empty), line + done
