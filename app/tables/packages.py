"""The files of statistical packages: Stata, SPSS and SAS."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.tables.frames import from_objects
from hushfit.tables.source import Cells, Chunk, Grid, Labelled, printable

PACKAGE_ROWS = 2**18

SIGNATURES = {
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]@",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


def package_format(start: bytes) -> str | None:
    return next((name for name, form in SIGNATURES.items() if re.match(form, start)), None)


def open_package(path: Path, format: str, encoding: str | None) -> Grid:
    read = partial(_read, path, format, encoding)
    _, header = read(metadataonly=True)
    names = header.column_names

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        chosen = [names[position] for position in positions]
        for start in count(0, PACKAGE_ROWS):
            values, _ = read(usecols=list(set(chosen)), row_offset=start, row_limit=PACKAGE_ROWS)
            stop = start + len(values[chosen[0]])
            columns = [_cells(list(values[name]), name, header) for name in chosen]
            yield Chunk(columns, range(start + 1, stop + 1))
            if stop < start + PACKAGE_ROWS or stop == header.number_rows:
                return

    return Grid(names, chunks, is_slow=True)


def _read(path: Path, format: str, encoding: str | None, **options: Any) -> Any:
    """Codes that the file declares missing come back as missing."""
    import pyreadstat

    try:
        read = getattr(pyreadstat, f"read_{format}")
        return read(path, encoding=encoding, output_format="dict", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError) as e:
        raise BadInput(f"it cannot be read as a {format} file ({printable(e, 120)})") from None


def _cells(values: list[Any], name: str, header: Any) -> Cells:
    cells = from_objects(values, stored=True)
    if isinstance(cells, np.ndarray) and header.readstat_variable_types[name] == "float":
        cells = cells.astype(np.float32)  # Stata's default, which rounds an ID of eight digits
    labels = header.variable_value_labels.get(name)
    return Labelled(cells, labels) if labels else cells
