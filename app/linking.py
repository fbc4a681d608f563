"""One party's table, read for a job that pairs its rows with another party's."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.jobs import Estimate
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.matching import MOST_IDS, Ids
from hushfit.protocols.linkage.row_order import UnusedIds
from hushfit.protocols.statistics.batches import is_complete
from hushfit.protocols.statistics.table import Batch, Column, Text
from hushfit.tables import Kind, Table
from hushfit.tables.batches import blaming
from hushfit.tables.ids import to_match
from hushfit.tables.source import quoted

SECONDS_PER_ID, BYTES_PER_ID = 8e-6, 105


def records_of(table: Table, columns: Mapping[str, Kind], id: str | None) -> tuple[Batch, Records]:
    """The wanted columns, and what `link_rows` needs to know of each row."""
    batch = table.read(columns)
    complete = is_complete(batch)
    if id is None:
        return batch, Records(complete, None, table.empty_rows, table.note, _unused_ids(table))
    if not isinstance(id, str):
        raise BadInput(
            "id is the name of one column, which both tables have. Rename one, or join several"
        )
    subject = f"{table.label}: the ID column {quoted(id)}"
    if len(complete) > MOST_IDS:
        raise BadInput(
            f"{subject} has {len(complete):,} rows, and matching takes at most {MOST_IDS:,}"
        )
    ids: list[str | None] = []
    for part in table.scan(id, "id"):
        with blaming(subject):
            ids += _row_ids(part)
    if len(ids) != len(complete):
        raise BadInput(f"{subject} has {len(ids):,} rows, and the others have {len(complete):,}")
    has_id = np.fromiter(map(bool, ids), np.bool_, len(ids))
    if not has_id.any():
        raise BadInput(f"{subject} is empty, so no row can match")
    if len(set(filter(None, ids))) < has_id.sum():
        raise BadInput(f"{subject} has a duplicate: {_duplicate(table, id, ids)}")
    return batch, Records(complete & has_id, ids)


def _row_ids(column: Column) -> list[str | None]:
    assert isinstance(column, Text)
    forms = [*to_match(column.levels), None]  # code -1 picks the None
    return [forms[code] for code in column.codes.tolist()]


def _duplicate(table: Table, name: str, ids: Ids) -> str:
    column = table.read({name: "id"})[name]
    assert isinstance(column, Text)
    repeated = [(id, count) for id, count in Counter(ids).items() if id is not None and count > 1]
    id, count = repeated[0]
    rows = (row for row, each in enumerate(ids) if each == id)
    first, *others = dict.fromkeys(column.levels[column.codes[row]] for row in rows)
    found = f"{quoted(first)} is on {count:,} rows"
    if others:
        found = (
            f"{quoted(first)} and {quoted(others[0])} are one ID, since programs change letter "
            "case and drop leading zeros"
        )
    more = f" (one of {len(repeated):,} repeated IDs)" * (len(repeated) > 1)
    return f"{found}{more}. Give each row an ID of its own"


def _unused_ids(table: Table) -> UnusedIds | None:
    if (name := table.identifier()) is None:
        return None
    kinds: tuple[Kind, ...] = "number", "id"  # numbers are far quicker, and canonical already
    for kind in kinds:
        with suppress(BadInput):
            return UnusedIds(name.casefold(), *_ends_and_digest(table.scan(name, kind)))
    return None


def _ends_and_digest(parts: Iterable[Column]) -> tuple[str, str]:
    digest, ends = hashlib.sha256(), list[Any]()
    for part in parts:
        if isinstance(part, Text):
            ids = [id or "" for id in _row_ids(part)]
            digest.update("\0".join([*ids, ""]).encode())
            ends += [min(filter(None, ids)), max(ids)] if any(ids) else []
        else:
            numbers = np.nan_to_num(part, nan=-1)
            digest.update(numbers.astype("<f8").tobytes())
            ends += [numbers.min().item(), numbers.max().item()] if len(numbers) else []
    return repr((min(ends), max(ends))), digest.hexdigest()


def linking_estimate(records: Records) -> Estimate:
    """Supposes that the other table is about as long."""
    rows = len(records.complete)
    if records.ids is None:
        return Estimate(0.0, rows // 4)
    return Estimate(SECONDS_PER_ID * rows, BYTES_PER_ID * rows)
