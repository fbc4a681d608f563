"""A run as plain data, for JSON and for the explorer. It holds values only if asked to."""

import math
from typing import Any

import numpy as np

from hushfit.inspection import text
from hushfit.inspection.comparison import QUOTE_NO_DATA
from hushfit.inspection.messages import Message
from hushfit.inspection.opened import MOST_LISTED, ViewReader
from hushfit.inspection.recorded import RecordedRun
from hushfit.sim.recording.reader import Recording
from hushfit.sim.recording.values import Value

FORMAT = "hushfit-transcript"
VERSION = 1
START_BYTES = 64
PLAINTEXTS = 2  # of each message, since decrypting is slow

Json = dict[str, Any]


def as_dict(inspection: RecordedRun, secrets: bool, **filters: Any) -> Json:
    messages = inspection.messages(**filters)
    items: dict[int, Json] = {m.number: _message(m, secrets) | {"simulated": {}} for m in messages}
    extra, views = [], {}
    for name, recording in inspection.recordings.items():
        comparison = inspection.compare(name, **filters)
        views[name] = _view(recording, secrets) | {
            "comparison": comparison.verdict(),
            "alike": comparison.alike,
            "differences": len(comparison.differences),
        }
        real_reader, fake_reader = inspection.reader(name), inspection.reader(name, simulated=True)
        for pair in comparison.pairs:
            reads = secrets and pair.message.receiver == name
            twin: Json = {"verdict": pair.verdict}
            if fake := pair.simulated:
                twin |= {"type": fake.type, "bytes": fake.size}
                if secrets or pair.verdict != "alike":
                    twin["fields"] = _fields(fake, secrets)
                if reads:
                    twin["fields"] += _plaintexts(fake_reader, fake)
            if pair.real is None:
                lone = {"number": None, "simulated": {name: twin}}
                extra.append(_message(pair.message, False) | lone)
            else:
                items[pair.real.number]["simulated"][name] = twin
                if reads:
                    items[pair.real.number]["fields"] += _plaintexts(real_reader, pair.real)
    return {
        "format": FORMAT,
        "version": VERSION,
        "secrets": secrets,
        "parties": list(inspection.parties),
        "views": views,
        "calls": [
            {
                "path": call.path,
                "messages": call.messages,
                "bytes": call.bytes,
                "rounds": call.rounds,
                "seconds": round(call.seconds, 6),
                "finished": call.finished,
            }
            for call in inspection.calls(filters.get("path"))
        ],
        "messages": [*items.values(), *extra],
        "findings": [
            {
                "path": finding.path,
                "relation": finding.relation,
                "messages": [m.number for m in marked],
            }
            for finding, marked in inspection.findings.items()
        ],
    }


def _view(recording: Recording, secrets: bool) -> Json:
    header, ended = recording.header, recording.real.ended
    view: Json = {"release": header.release, "created": header.created}
    view["error"] = ended.error or None
    view["reason"] = ended.reason if secrets or ended.error in QUOTE_NO_DATA else ""
    if secrets:
        view["calls"] = {
            path: {
                "inputs": _values(call.inputs.values(), True),
                "output": _values(call.output.values(), True) if call.output else None,
                "blind": call.entered.blind,
            }
            for path, call in recording.real.calls.items()
        }
    return view


def _message(message: Message, secrets: bool) -> Json:
    return {
        "number": message.number,
        "path": message.path,
        "type": message.type,
        "sender": message.sender,
        "receiver": message.receiver,
        "round": message.round,
        "bytes": message.size,
        "fields": _fields(message, secrets),
        "findings": list(message.findings),
    }


def _fields(message: Message, secrets: bool) -> list[Json]:
    values = message.values(START_BYTES)
    if not secrets:
        # The keys of a mapping are content too.
        values = [value for value in values if "[" not in value.name]
    return _values(values, secrets, with_bytes=True)


def _plaintexts(reader: ViewReader, message: Message) -> list[Json]:
    return _values(reader.plaintexts(message, PLAINTEXTS), True)


def _values(values: list[Value], secrets: bool, with_bytes: bool = False) -> list[Json]:
    items: list[Json] = []
    for value in values[:MOST_LISTED]:
        item: Json = {"name": value.name, "type": value.type, "shape": list(value.shape)}
        if secrets:
            item["preview"] = text.preview(value)
            if with_bytes and math.prod(value.shape) > 1:
                item |= _start(value.data)
        items.append(item)
    if left := len(values) - len(items):
        items.append({"name": f"… and {left:,} more", "type": "", "shape": []})
    return items


def _start(data: object) -> Json:
    if isinstance(data, np.ndarray):
        data = data.flat[:START_BYTES].tobytes()
    return {"start": data[:START_BYTES].hex()} if isinstance(data, bytes) else {}
