"""Other inputs to try: edge values, coincidences, the constants in the code, and other sizes.

With no declared domain they stay like the given ones: no longer, distinct where the ideal treats
them as a set, and resized together where a length seems to be public.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hushfit.actors.protocol import MultiParty
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.slots import (
    Path,
    Slot,
    changed,
    is_sequence,
    parts,
    resized,
    sequences,
    slots,
)
from hushfit.sim.audit.subject import Subject

REDRAWS = 16
MOST_PAIRED = 6
LONGEST = 300  # sequence that is tried
NEAR_BITS = 16  # a value that is longer than the given ones by more must open a new branch
SIGN_WORDS = {"abs", "sign", "signed", "copysign", "decrypt_signed"}
SET_WORDS = {"set", "frozenset", "intersection", "isin", "intersect1d", "CONTAINS_OP", "SET_ADD"}

Changes = Mapping[Path, Any]


@dataclass(frozen=True)
class Variation:
    case: Case
    far: bool = False  # from all the given values, so perhaps never meant to be handled
    resized: bool = False
    fixed_size: bool = False  # the old length is a constant in the code


class Variations:
    def __init__(self, subject: Subject, case: Case) -> None:
        self.subject, self.case, self.declared = subject, case, subject.entry.domain
        self.slots = list(slots(list(case.inputs)))
        self.random = random.Random(subject.tape.fork("variations").key)
        self.groups: dict[Path, list[Slot]] = defaultdict(list)
        for slot in self.slots:
            self.groups[slot.group].append(slot)
        self._ranges: dict[Path, tuple[int, int]] = {}

    @cached_property
    def searched(self) -> list[Variation]:
        """The kinds take turns, so that a short search meets each."""
        kinds = [self._whole(), self._singles(self._edges), self._singles(self._equals)]
        kinds += [self._redraws(), self._singles(self._tested), self._singles(self._beyond)]
        turns = itertools.zip_longest(*map(self._variations, kinds), self._sizes())
        found = {repr(each.case): each for turn in turns for each in turn if each}
        return [each for text, each in found.items() if text != repr(self.case)]

    def honest(self, coalition: Collection[int]) -> Iterator[Case]:
        """Only the honest inputs change, within their range. The largest moves come first."""
        own = [s for s in self.slots if s.path[0] not in coalition and _is_number(s.value)]
        changes: list[Changes] = [{s.path: self._range(s)[end] for s in own} for end in (1, 0)]
        changes += [{s.path: self._furthest(s)} for s in self._some(own)]
        changes += self._exchanges(own)
        yield from (each.case for each in self._variations(changes))

    def _exchanges(self, own: Sequence[Slot]) -> Iterator[Changes]:
        """Two values move against each other, so that a sum or a weighted one may stay."""
        for a, b in itertools.combinations(self._some(own), 2):
            (a_low, a_high), (b_low, b_high) = self._range(a), self._range(b)
            yield {a.path: b.value, b.path: a.value}
            for up, down in (1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (2, 3), (3, 2):
                rise = min((a_high - a.value) // up, (b.value - b_low) // down)
                fall = min((a.value - a_low) // up, (b_high - b.value) // down)
                step = rise if rise > fall else -fall
                yield {a.path: a.value + up * step, b.path: b.value - down * step}

    def exact(self) -> Case:
        """With floats in eighths, on which sums and products round alike however they are done."""
        floats = {s.path: round(8 * s.value) / 8 for s in self.slots if _is_float(s.value)}
        return self._case(floats) if floats else self.case

    def _case(self, changes: Changes) -> Case:
        return Case(changed(list(self.case.inputs), changes), self.case.public)

    def _variations(self, changes: Iterator[Changes] | Sequence[Changes]) -> Iterator[Variation]:
        given = {slot.path: slot for slot in self.slots}
        for each in changes:
            each = {path: value for path, value in each.items() if value != given[path].value}
            with suppress(OverflowError, ValueError, TypeError):  # it does not fit its type
                if each and self._allowed(case := self._case(each)):
                    far = any(self._is_far(given[path], value) for path, value in each.items())
                    yield Variation(case, far)

    def _allowed(self, case: Case, same_size: bool = True) -> bool:
        if self.declared:
            return self.declared(case)
        new = dict(sequences(list(case.inputs)))
        as_sets = bool(SET_WORDS & self.subject.ideal_source.names)
        for path, old in sequences(list(self.case.inputs)):
            if is_sequence(old) and path in new:
                before, after = ([repr(x) for x in parts(s).values()] for s in (old, new[path]))
                distinct = len(set(before)) == len(before)
                if as_sets and distinct and len(set(after)) < len(after):
                    return False
                if (same_size and len(after) != len(before)) or (
                    _is_permutation(before) and not _is_permutation(after)
                ):
                    return False
        return True

    def _some(self, many: Sequence[Slot]) -> Sequence[Slot]:
        return many if len(many) <= MOST_PAIRED else [*many[: MOST_PAIRED - 2], *many[-2:]]

    def _singles(self, values: Callable[[Slot], Sequence[Any]]) -> Iterator[Changes]:
        chosen = [slot for group in self.groups.values() for slot in self._some(group)]
        for turn in itertools.zip_longest(*([{s.path: v} for v in values(s)] for s in chosen)):
            yield from filter(None, self.random.sample(turn, len(turn)))

    def _whole(self) -> Iterator[Changes]:
        """All of a list at once: one value throughout, another party's list, or in reverse."""
        for one, other in itertools.permutations(self.groups.values(), 2):
            if one[0].path[0] != other[0].path[0]:
                both = zip(one, other, strict=False)
                yield {a.path: b.value for a, b in both if b.value in self._equals(a)}
        for group in self.groups.values():
            for value in [*self._edges(group[0])[:2], group[0].value]:
                yield {slot.path: value for slot in group if type(slot.value) is type(value)}
            values = [slot.value for slot in group]
            if len(set(map(type, values))) == 1:
                for order in values[::-1], sorted(values):
                    yield {slot.path: value for slot, value in zip(group, order, strict=True)}

    def _redraws(self) -> Iterator[Changes]:
        for _ in range(REDRAWS):
            yield {slot.path: self._like(slot) for slot in self.slots}

    def _like(self, slot: Slot) -> Any:
        value = slot.value
        if isinstance(value, bytes):
            return self.random.randbytes(len(value))
        if isinstance(value, str):
            alphabet = sorted({c for each in self.groups[slot.group] for c in str(each.value)})
            return "".join(self.random.choices(alphabet, k=len(value)))
        draw = self.random.uniform if isinstance(value, float) else self.random.randint
        return type(value)(draw(*self._range(slot)))

    def _range(self, slot: Slot) -> tuple[int, int]:
        """Up to the next power of two, or to a bound that the ideal or the domain enforces."""
        if slot.group not in self._ranges:
            alike = isinstance(self.subject.protocol, MultiParty)
            kin = [s for s in self.slots if s.group[alike:] == slot.group[alike:]]
            values = [s.value for s in kin if _is_number(s.value)]
            top = int(max(1, *map(abs, values)))
            high = (1 << top.bit_length()) - 1
            moduli = (c - 1 for c in self.subject.source.constants if top < c <= high and c % 2)
            high = self._enforced_bound(slot, top) or min([high, *moduli])
            self._ranges[slot.group] = (-high if min(values) < 0 else 0), high
        return self._ranges[slot.group]

    def _enforced_bound(self, slot: Slot, top: int) -> int | None:
        def accepted(value: int) -> bool:
            with suppress(OverflowError):  # the width of a type is no statement of a domain
                case = self._case({slot.path: value})
                return self.declared(case) if self.declared else self.subject.accepts(case)
            return not self.declared

        if type(slot.value) is not int or not (self.declared or self.subject.ideal_source.raises):
            return None
        refused = next((1 << k for k in range(top.bit_length(), 130) if not accepted(1 << k)), None)
        while refused and refused - top > 1:
            middle = (top + refused) // 2
            top, refused = (middle, refused) if accepted(middle) else (top, middle)
        return refused and top

    def _furthest(self, slot: Slot) -> int:
        return max(self._range(slot), key=lambda end: abs(end - slot.value))

    def _edges(self, slot: Slot) -> list[Any]:
        value = slot.value
        if isinstance(value, str):
            return [value[:1] * len(value), value[::-1], value.swapcase()]
        if isinstance(value, bytes):
            ends = [b"\0" + value[1:], value[:-1] + b"\0"] if value else []
            return [bytes(len(value)), b"\xff" * len(value), *ends]
        low, high = self._range(slot)
        edges = [0, high, 1, value + 1, value - 1, (high + 1) // 2, low, 2]
        return [type(value)(each) for each in dict.fromkeys(edges) if low <= each <= high]

    def _equals(self, slot: Slot) -> list[Any]:
        """Another value of the inputs or of the public arguments, its neighbours, its negative."""
        value = slot.value
        others = [s.value for s in (*self.slots, *slots(list(self.case.public)))]
        others = [each for each in others if type(each) is type(value) and each != value]
        if isinstance(value, str | bytes):
            same = [each for each in others if len(each) == len(value)][:MOST_PAIRED]
            return [*same, *(each[:-1] + value[-1:] for each in same)]
        low, high = self._range(slot)
        near = [x for each in others[:24] for x in (each, -each, each + 1, each - 1)]
        return [each for each in dict.fromkeys([*others, *near]) if low <= each <= high]

    def _tested(self, slot: Slot) -> list[Any]:
        """The constants that the code compares with."""
        value, tested = slot.value, sorted(self.subject.source.compared, key=repr)
        if not isinstance(value, int | float):
            texts = [each for each in tested if type(each) is type(value)]
            return [(each + value[len(each) :])[: len(value)] for each in texts]
        numbers = [type(value)(c + d) for d in (0, 1, -1) for c in tested if _is_number(c)]
        if self.declared:
            return numbers
        # A small number may be a bit, a count or an exponent, which cannot take a large value.
        high = self._range(slot)[1]
        most = 1 if high == 1 else 1 << NEAR_BITS if high < 256 else float("inf")
        return [each for each in numbers if -most < each <= most]

    def _beyond(self, slot: Slot) -> list[Any]:
        if not _is_number(slot.value) or (self._range(slot)[1] == 1 and not self.declared):
            return []
        powers = [(1 << k) - d for k in (8, 16, 31, 32, 63, 64) for d in (0, 1) if self.declared]
        return [type(slot.value)(x) for x in (-slot.value, -1, self._range(slot)[1] + 1, *powers)]

    def _is_far(self, slot: Slot, value: Any) -> bool:
        """Outside the range, with no sign in the code that such a value is expected."""
        if type(value) is not int:
            return False
        source, (low, high) = self.subject.source, self._range(slot)
        if -high <= value < low:
            return not SIGN_WORDS & source.names
        tested = {value - 1, value, value + 1} & source.compared
        return not (low <= value <= high or (tested and 0 < value <= high << NEAR_BITS))

    def _sizes(self) -> Iterator[Variation]:
        inputs, public = list(self.case.inputs), list(self.case.public)
        owners: dict[int, set[int]] = defaultdict(set)
        for path, sequence in sequences(inputs):
            owners[len(sequence)].add(path[0])
        constants = self.subject.source.constants
        stated = [slot.value for slot in slots(public) if type(slot.value) is int]
        longer = sorted((c + 1 for c in constants if 3 < c < LONGEST), reverse=True)
        for old, parties in owners.items():
            tied = len(parties) > 1 or old in stated
            for new in dict.fromkeys([old + 1, old - 1, 20, *longer[:3], 1, 0, 260]):
                # A length that nothing ties down is a secret, though perhaps one with a bound.
                if old and old != new >= tied and (tied or new < old or self.declared):
                    lengths = {s.path: new for s in slots(public) if repr(s.value) == str(old)}
                    with suppress(OverflowError, ValueError, TypeError):
                        sized = [resized(each, old, new, self._another) for each in inputs + public]
                        case = Case(sized[: len(inputs)], changed(sized[len(inputs) :], lengths))
                        if self._allowed(case, same_size=False):
                            yield Variation(case, resized=True, fixed_size=old in constants)

    def _another(self, item: Any) -> Any:
        def like(value: Any) -> Any:
            kin = [s for s in self.slots if type(s.value) is type(value) and s.value == value]
            return self._like(kin[0]) if kin else value

        found = {slot.path: like(slot.value) for slot in slots([item])}
        return changed([item], found)[0]


def _is_number(value: Any) -> bool:
    return isinstance(value, int) or _is_float(value)


def _is_float(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < float("inf")


def _is_permutation(items: Sequence[str]) -> bool:
    return len(items) > 2 and sorted(items) == sorted(map(str, range(len(items))))
