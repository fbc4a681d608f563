"""Planted leaks. Each is a small edit to a real protocol's source, which the audit must catch.

The audit gets the protocol's ordinary catalog entry. Where a leak adds a message or a call, the
simulator is given one of the same shape, so that only the values can give it away.
"""

import inspect
import re
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest

from hushfit.actors import Message, Tape
from hushfit.actors.protocol import ALICE, BOB
from hushfit.protocols.blocks import (
    base_ot,
    garbling,
    lookup,
    permutation,
    routing,
    summation,
    zeros,
)
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.ring import BIT, Words
from hushfit.protocols.columns import boxes, cores, rough_fit, rough_look, strata, trends
from hushfit.protocols.linkage import matching
from hushfit.protocols.paillier import blinding, residual
from hushfit.protocols.residual import band, normalisation
from hushfit.protocols.scoring import unused
from hushfit.protocols.shares import sites
from hushfit.sim import catalog
from hushfit.sim.audit.auditor import Auditor
from hushfit.sim.audit.checks import draw_subject


class Extra(Message, frozen=True):
    words: Words


IN_SCOPE = {
    "BIT": BIT,
    "Extra": Extra,
    "Tape": Tape,
    "np": np,
    "opening": opening,
    "reveal": reveal,
}


@contextmanager
def edit(function, old, new):
    """Run `function` with one piece of its source replaced."""
    function = inspect.unwrap(function)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1, f"{function.__name__} has changed, so plant this leak afresh"
    source = re.sub(r"^@.*\n", "", source.replace(old, new), flags=re.MULTILINE)
    module, scope = vars(sys.modules[function.__module__]), {}
    exec(source, module, scope)
    added = IN_SCOPE.keys() - module.keys()
    module.update({name: IN_SCOPE[name] for name in added})
    original, function.__code__ = function.__code__, scope[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original
        for name in added:
            del module[name]


def before(function, statement, new):
    return edit(function, statement, f"{new}\n    {statement}")


@contextmanager
def simulator(protocol, fake):
    with ExitStack() as stack:
        for role in protocol.roles.values():
            stack.enter_context(mock.patch.object(role, "simulator", fake))
        yield


@dataclass
class Leak:
    entry: str  # the protocol, and its label if it has several entries
    spy: int  # the party that gains by it
    edits: list
    step: str
    path: str
    kind: str | None
    relation: str  # a pattern


def opened_bit(entry, function, statement, bit, me="me"):
    """It is caught only if the entry really runs that statement."""
    plant = before(function, statement, f"await reveal({me}, BIT.reduce([int({bit})]), BIT)")
    return Leak(entry, BOB, [plant], "shapes", "[a-z-]+/opening", None, "no simulator could supply")


async def guess_the_bar(sim, scaled, count, farthest):
    await sim.answer(opening, np.ones(1, np.uint32))


async def guess_the_edges(sim, scaled, count, farthest):
    await sim.answer(opening, sim.tape.bits((farthest, len(scaled.residuals))))


MASKS = "blinding.masks(len(values), me.tape)"
DRAW_SEED = "me.tape.words(32, np.uint8)"
DRAW_BIT = "me.tape.bits(1)"
DRAW_SHARES = "me.tape.bits(tables.shape)"
OTHER_LABELS = "own ^ (1 - bits[..., None]) * delta"
CUT_THE_DECK = "np.roll(np.arange(count), me.tape.below(count))"
SORT_TAGS = "order = await me.compute(_argsort, tags)"
SKIP_ROWS_WITHOUT_ID = f"{SORT_TAGS}\n    order = order[[ids[row] is not None for row in order]]"
RECEIVE_TAGS = "await _receive_tags(me, sizes[1])"

GALLERY = {
    "a missing mask": Leak(
        "secure-sum", ALICE,
        [edit(summation.gather, "ring.reduce(values) + ", "ring.reduce(values) + 0 * ")],
        "values", "secure-sum", "Masked", r"Masked.words\[\d\] = ",
    ),
    "a judge's share that is not masked": Leak(
        "judged-sum", ALICE,
        [edit(sites.sum_of_sites, "if me.index == 1 else", "if False else")],
        "values", "judged-sum.*", ".*", "real runs",
    ),
    "a reused mask": Leak(
        "product masks in Z_n", BOB,
        [edit(blinding.send_blinded, MASKS, "blinding.masks(1, me.tape) * len(values)")],
        "values", "product", "Blinded", r"plaintext\(Blinded\)\[\d\] [-+] plaintext",
    ),
    "a mask 20 bits too short": Leak(
        "compare", BOB,
        [mock.patch.object(blinding, "MARGIN_BITS", 40 - 20)],
        "margin", "compare", "Blinded", "a margin of 20 bits",
    ),
    "a ciphertext not re-randomised": Leak(
        "product masks in Z_n", BOB,
        [edit(blinding.send_blinded, ".refreshed(me.tape)", "")],
        "values", "product", "Blinded", r"randomiser\(Blinded\)\[\d\] = ",
    ),
    "a sum of sub-protocols' ciphertexts not re-randomised": Leak(
        "residual-paillier", BOB,
        [edit(residual.analyse, "await wire.refreshed(me, ", "(")],
        "values", "residual-paillier", "EncryptedCount", "randomiser.* is stale",
    ),
    "randomness drawn off the tape": Leak(
        "common-seed", BOB,
        [edit(zeros.give_seed, DRAW_SEED, "Tape.fresh().words(32, np.uint8)")],
        "replay", "common-seed", "Seed", "off the tape",
    ),
    "a length that depends on the data": Leak(
        "matching", ALICE,
        [
            edit(matching.offer_matches, SORT_TAGS, SKIP_ROWS_WITHOUT_ID),
            edit(matching.find_matches, RECEIVE_TAGS, "(await me.recv(SortedTags)).tags.view(TAG)"),
        ],
        "shapes", "matching", "SortedTags", "bytes",
    ),
    "a count that depends on the data": Leak(
        "matching", ALICE,
        [
            before(
                matching.offer_matches,
                SORT_TAGS,
                "for more in [1] * ids.count(None) + [0]: await me.send(Extra(np.array(more)))",
            ),
            before(
                matching.find_matches,
                f"theirs = {RECEIVE_TAGS}",
                "while (await me.recv(Extra)).words: pass",
            ),
            before(matching.fake_tags, "others = ", "await sim.send(Extra(np.array(0)))"),
            before(matching.fake_marks, "shared = ", "while (await sim.recv(Extra)).words: pass"),
        ],
        "shapes", "matching", "Extra", "only in the real world",
    ),
    "an order that depends on the data": Leak(
        "matching", ALICE,
        [
            edit(matching.offer_matches, SORT_TAGS, "order = np.arange(len(tags))"),
            edit(matching.find_matches, "not (theirs[:-1] < theirs[1:]).all()", "False"),
        ],
        "values", "matching", "SortedTags", "SortedTags.tags",
    ),
    "an opened SSE": Leak(
        "normalisation of all rows", ALICE,
        [
            before(
                normalisation.normalise,
                "if hidden:",
                "await reveal(me, wide.reduce(squares.sum() - 2 * cross), wide)",
            )
        ],
        "shapes", "normalisation/opening", None, "no simulator could supply",
    ),
    "an opened SSE, which the simulator guesses": Leak(
        "band", ALICE,
        [
            before(band.count_band, "n = ", "await reveal(me, scaled.bar, WORD32)"),
            simulator(band.band, guess_the_bar),
        ],
        "values", "band/opening", None, r"output\[0\] = ",
    ),
    "an opened per-pair bit": Leak(
        "band", ALICE,
        [
            before(band.tally, "return ", "await reveal(me, bits, BIT)"),
            simulator(band.band, guess_the_edges),
        ],
        "values", "band/opening", None, r"output\[\d, \d\]",
    ),
    "which rows lie in a stratum's box": Leak(
        "few-holes", ALICE,
        [before(boxes.box, "left, strays", "await reveal(used.me, stays.to_words(BIT), BIT)")],
        "shapes", "few-holes/opening", None, "no simulator could supply",
    ),
    "which rows look eligible": Leak(
        "few-holes", ALICE,
        [before(cores.cores, "levels, seen", "await reveal(me, scores.to_words(BIT), BIT)")],
        "shapes", "few-holes/opening", None, "no simulator could supply",
    ),
    "a rough fit's weights, opened to both": Leak(
        "rough-look", ALICE,
        [before(rough_look.look_roughly, "mine = ", "await reveal(me, words, ring)")],
        "shapes", "rough-look/opening.*", None, "no simulator could supply|bytes",
    ),
    "a bit opened beside a fit's strata": opened_bit(
        "column-fit by ID", strata.doubt_of, "if are_few is not None", "unused > 9"
    ),
    "a bit opened beside a trend's noise": opened_bit(
        "column-fit by ID", trends.Trends.blurred, "drawn = ", "rows > 99", "slots.me"
    ),
    "a bit opened beside a rough fit": opened_bit(
        "column-fit by ID", rough_fit.RoughFit.of.__func__, "return await", "square > 1"
    ),
    "a bit opened beside a validation's cover": opened_bit(
        "validation", unused.events_of_noise, "return size", "values[0] > 0.5"
    ),
    "both wire labels sent": Leak(
        "garbled-circuit", BOB,
        [
            before(garbling.garble, "return ", f"await me.send(Extra({OTHER_LABELS}))"),
            before(garbling.evaluate, "return ", "await me.recv(Extra)"),
            edit(garbling.fake_evaluation, "recv(Garbled)", "recv(Garbled), await sim.recv(Extra)"),
            edit(
                garbling.fake_garbling,
                "salt))",
                "salt)), await sim.send(Extra(sim.tape.words(labels.shape, np.uint64)))",
            ),
        ],
        "values", "garbled-circuit", "Extra", r"Garbled.labels.* \^ .*Extra.words",
    ),
    "an OT choice bit exposed": Leak(
        "base-ot", BOB,
        [edit(base_ot.choose_keys, "(me.tape) for _ in range(count)]", "(me.tape)] * count")],
        "values", "base-ot", "Replies", r"Replies.points\[\d\] [-^] Replies.points",
    ),
    "a permutation that Bob can recover, from its switches": Leak(
        "permutation", BOB,
        [
            before(permutation.steer, "wires = ", f"await me.send(Extra(settings ^ {DRAW_BIT}))"),
            before(permutation.follow, "wires = ", "await me.recv(Extra)"),
            before(permutation.fake_follow, "wires = ", "await sim.recv(Extra)"),
            before(
                permutation.fake_steer,
                "for _batch",
                "await sim.send(Extra(sim.tape.bits(len(benes.route(np.arange(x.size))))))",
            ),
        ],
        "values", "permutation", "Extra", r"Extra.words\[\d\]",
    ),
    "a permutation that Bob can recover, since the shuffle only cuts the deck": Leak(
        "routing", BOB,
        [edit(routing.route, "me.tape.permutation(count)", CUT_THE_DECK)],
        "values", "routing/opening-to-bob", None, "one of 5 values",
    ),
    "spare bits of a table, whose pads Alice holds": Leak(
        "lookup", ALICE,
        [edit(lookup._masked, " & entries", "")],
        "values", "lookup", "MaskedTables", r"bit \d+ of unmasked",
    ),
    "a biased mask": Leak(
        "lookup", ALICE,
        [edit(lookup.offer_tables, DRAW_SHARES, f"{DRAW_SHARES} & {DRAW_SHARES}")],
        "values|outputs", "lookup", "(MaskedTables)?", "MaskedTables|output",
    ),
    "a mask left out one time in eight": Leak(
        "product masks in Z_n", BOB,
        [edit(blinding.send_blinded, MASKS, f"[r * (me.tape.below(8) > 0) for r in {MASKS}]")],
        "values", "product", "Blinded", r"plaintext\(Blinded\)",
    ),
    "a mask that is the square of another": Leak(
        "product masks in Z_n", BOB,
        [before(blinding.send_blinded, "def blind", "masks[1] = masks[0] ** 2 % values.key.n")],
        "values", "product", "Blinded", r"plaintext\(Blinded\)",
    ),
    "a seed stretched from one byte": Leak(
        "common-seed", ALICE,
        [edit(zeros.give_seed, DRAW_SEED, "Tape(me.tape.read(1)).words(32, np.uint8)")],
        "values", "common-seed", "Seed", "values seen before",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", GALLERY)
def test_the_audit_catches(name):
    leak = GALLERY[name]
    [entry] = [e for e in catalog.entries() if f"{e.protocol.name} {e.label}".strip() == leak.entry]
    with ExitStack() as stack:
        for change in leak.edits:
            stack.enter_context(change)
        subject = draw_subject(entry, parties=None, seed=0)
        caught = Auditor(subject, [leak.spy]).check()
    assert caught.leak, "the leak went unnoticed"
    finding = caught.findings[0]
    assert re.fullmatch(leak.step, finding.step)
    assert re.fullmatch(leak.path, finding.path)
    assert re.fullmatch(leak.kind or "", finding.kind or "")
    assert re.search(leak.relation, finding.relation)
