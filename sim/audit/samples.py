"""All the values that a coalition holds or can open after one run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.composed import Outcome
from hushfit.actors.messages import Frame, Message, typed_fields
from hushfit.actors.view import View
from hushfit.sim.audit.entry import Residues, Seen
from hushfit.sim.audit.findings import Place
from hushfit.sim.audit.leaves import leaves
from hushfit.sim.audit.shapes import messages
from hushfit.sim.audit.source import scope_of
from hushfit.sim.transcript import decoded


class Field(NamedTuple):
    """Names one array of a sample."""

    place: Place
    name: str
    source: Literal["seen", "opened", "computed"] = "seen"


class Values(NamedTuple):
    array: NDArray[Any]
    modulus: int | None = None


Sample = dict[Field, Values]
Opener = Callable[[Seen], Mapping[str, Any]]


def sample_of(views: Mapping[str, View], public: Sequence[Any], opens: Opener | None) -> Sample:
    """Messages come first, then outputs, then inputs to calls: causes before consequences."""
    sample: Sample = {}
    for view in views.values():
        root, *children = view.calls
        for place, name, value in _received(view, [*children, root]):
            typed = typed_fields(type(value)) if isinstance(value, Message) else {}
            moduli = {f"{name}.{field}": each.kind.algebra for field, each in typed.items()}
            for leaf, array in leaves(value, name):
                modulus = moduli.get(leaf.partition("[")[0])
                sample[Field(place, leaf)] = Values(
                    _unpacked(array) if place.kind else array, modulus
                )
            if opens:
                seen = Seen(value, place.path, view, view.calls[root].private, public)
                for label, opened in opens(seen).items():
                    parts, modulus = opened if isinstance(opened, Residues) else (opened, None)
                    for leaf, array in leaves(parts, f"{label}({name})"):
                        sample[Field(place, leaf, "opened")] = Values(array, modulus)
        for path in children:
            sample |= plain_sample(Place(view.name, path), "input", view.calls[path].private)
    return sample


def plain_sample(place: Place, name: str, value: Any) -> Sample:
    return {Field(place, leaf): Values(array) for leaf, array in leaves(value, name)}


def _received(view: View, calls: Sequence[str]) -> Iterator[tuple[Place, str, Any]]:
    for place, frame in messages(view).items():
        if place.party == view.name:
            yield place, frame.kind, _decoded(frame, view)
    for path in calls:
        if path in view.outputs:
            output = view.outputs[path]
            if isinstance(output, Outcome):  # its releases are the outputs of calls already
                output = output.result, output.refusal
            yield Place(view.name, path), "output", output


def _unpacked(array: NDArray[Any]) -> NDArray[Any]:
    """On the wire, a row of bytes is one little-endian number, as `Ring.pack` writes it."""
    if array.dtype != np.uint8 or not array.ndim or not array.size:
        return array
    return np.ascontiguousarray(array).view(f"V{array.shape[-1]}")[..., 0]


def _decoded(frame: Frame, view: View) -> Message | bytes:
    path = frame.path
    while path and path not in view.calls:
        path = path.rpartition("/")[0]
    return decoded(frame, _scope(view.calls[path].body) if path else {}) or frame.payload


_scope = lru_cache(256)(scope_of)
