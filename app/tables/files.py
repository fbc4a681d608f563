"""Opening a file by what it holds, whatever it is called."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hushfit.actors.errors import BadInput
from hushfit.tables.compression import open_bytes, unpacker
from hushfit.tables.packages import open_package, package_format
from hushfit.tables.source import Chunk, Grid

UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old (xls) or password-protected workbook. Save it as xlsx or CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    rb"(RDX[23]\n)?X\n\0": "a file of R's own. Save the table as Parquet or CSV",
    rb"(?s).{40}ASCII SPSS PORT FILE": "an SPSS portable file. Save it as .sav",
    rb"ARROW1\0": "an Arrow (Feather) file. Save it as Parquet",
}


def open_file(path: Path, encoding: str | None) -> list[Grid]:
    """One grid for each row that may be the header, the likeliest first."""
    # Path.expanduser would raise on a name such as ~$book.xlsx.
    path, sheet = Path(os.path.expanduser(path)).absolute(), None  # noqa: PTH111
    book, _, name = path.name.rpartition("#")
    if book.lower().endswith((".xlsx", ".xlsm")) and not path.exists():
        path, sheet = path.with_name(book), name
    if path.is_dir():
        return [_open_parquet(path)]
    if not path.exists():
        raise BadInput("no such file was found")
    if not path.is_file():
        raise BadInput("it is a pipe or a device, which cannot be read twice. Save it to a file")
    stamp = _stamp(path)
    grids = _open_by_content(path, sheet, encoding)
    return [
        g if g.in_memory else replace(g, chunks=partial(_unchanged, g, path, stamp)) for g in grids
    ]


def _open_by_content(path: Path, sheet: str | None, encoding: str | None) -> list[Grid]:
    with open_bytes(path) as file:
        start = file.read(4096)
    for signature, what in UNSUPPORTED.items():
        if re.match(signature, start):
            raise BadInput(f"it is {what}")
    package = package_format(start)
    is_parquet = start.startswith(b"PAR1") and b"\0" in start  # a header may begin with PAR1 too
    is_workbook = start.startswith(b"PK\x03\x04")
    if (package or is_parquet or is_workbook) and unpacker(path):
        raise BadInput("it is compressed, and only text can be read that way. Unpack it first")
    if package:
        return [open_package(path, package, encoding)]
    if is_parquet:
        return [_open_parquet(path)]
    if is_workbook:
        from hushfit.tables.workbook import open_workbook

        return open_workbook(path, sheet)
    from hushfit.tables.delimited import open_delimited

    return open_delimited(path, encoding)


def _open_parquet(path: Path) -> Grid:
    from hushfit.tables.parquet import open_parquet

    return open_parquet(path)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _unchanged(grid: Grid, path: Path, stamp: object, positions: Sequence[int]) -> Iterator[Chunk]:
    """Passes over different contents would add up to a fit of nothing."""
    for chunk in grid.chunks(positions):
        if _stamp(path) != stamp:
            raise BadInput("the file changed while it was in use. Run again")
        yield chunk
