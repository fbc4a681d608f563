import json
import os
import re
import stat

import numpy as np
import pytest
from command import hushfit_command
from recording import toys
from recording.toys import INPUTS, SECRET, record

import hushfit
from hushfit.actors import Message, functionality
from hushfit.inspection import paths
from hushfit.sim import run
from hushfit.sim.audit import Finding, check
from hushfit.sim.worlds import SimulatedWorld

HOSTILE = "\x1b[2J\u202e;\nNote over p0: <img src=x onerror=alert(1)></script>"


def test_calls_cost_what_the_meter_says(toy):
    folder, done = toy
    for source in folder, done:
        calls = hushfit.inspect(source).calls()
        assert {call.path: (call.bytes, call.rounds) for call in calls} == {
            path: (cost.bytes, cost.rounds) for path, cost in done.calls().items()
        }
        assert all(0 < call.seconds < done.cost.seconds for call in calls)


def test_the_tree_folds_repeats(toy):
    def names_and_counts(**options):
        lines = hushfit.inspect(toy[0]).tree(**options).splitlines()[1:]
        return [re.split(r"  +", line)[:2] for line in lines]

    folded = [["total", "1"], ["└─ deal", "2"], ["sealed", "1"], ["Whole run", "6"]]
    assert names_and_counts() == folded
    assert names_and_counts(fold=False)[1:3] == [["├─ deal", "1"], ["└─ deal#2", "1"]]
    assert names_and_counts(depth=1) == folded[:1] + folded[2:]
    assert names_and_counts(path="deal#2") == [["total/deal#2", "1"]]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        *(
            (p, True)
            for p in ("band", "residual/band/", "band/lookup", "part#3", "lookup#1", "B*d")
        ),
        *((p, False) for p in ("ban", "residual/lookup", "part#2", "lookup#2", "[b]and")),
    ],
)
def test_path_patterns(pattern, expected):
    assert paths.matches(pattern, "residual/band#2/part#3/lookup") is expected


def test_messages_are_filtered_and_decoded(toy):
    folder, done = toy
    seen = hushfit.inspect(folder)
    assert len(seen.messages(path="deal")) == 2
    assert [m.type for m in seen.messages(sender="bob", type="mod*")] == ["Modulus"]
    assert {m.round for m in seen.messages(round=1)} == {1}
    [last] = seen.messages(path="deal#2", receiver="bob")
    mask = done.views["alice"].outputs["total/deal#2"]
    np.testing.assert_array_equal(last.fields()["words"] + mask, INPUTS["alice"])
    with pytest.raises(hushfit.BadInput, match="this run has alice and bob"):
        seen.messages(sender="carol")
    with pytest.raises(hushfit.BadInput, match="no message 0"):
        seen.show(0)


def test_only_the_keys_owner_decrypts(toy):
    seen = hushfit.inspect(toy[0])
    [item] = seen.decrypt("bob", type="Sealed", most=2)
    assert (item.values[0].data, item.values[0].whole) == ([7, -3], False)
    assert seen.decrypt("alice", type="Sealed") == []
    assert seen.show(item.message.number).count("[7, -3, 1267650600228229401496703205376]") == 2


def test_a_key_that_never_leaves_its_call_is_made_again_from_the_tape():
    @functionality
    def hidden(a, b):
        return None, None

    hidden.alice(toys.seal.__wrapped__)

    @hidden.bob
    async def keep_the_key(me, _):
        await toys.unseal.__wrapped__(me, None)

    seen = hushfit.inspect(run(hidden, {"alice": [5, -6], "bob": None}, views=True))
    assert [item.values[0].data for item in seen.decrypt("bob", sender="alice")] == [[5, -6]]


def test_shares_are_listed_only_when_asked_for(toy):
    seen = hushfit.inspect(toy[0], "alice")
    assert "total/deal" not in str(seen.decrypt())
    assert [item.what for item in seen.decrypt(path="deal#2")] == ["input", "output"]


def test_a_simulated_view_has_the_same_shape_and_other_values(toy):
    for source in toy:
        comparison = hushfit.inspect(source).compare("bob", path="deal")
        assert comparison.alike
        assert len(comparison.pairs) == 2
        assert all(pair.real.payload() != pair.simulated.payload() for pair in comparison.pairs)


def test_a_length_that_depends_on_the_data_is_a_difference():
    done = run(toys.clumsy, {"alice": "a long secret", "bob": None}, views=True)
    comparison = hushfit.inspect(done).compare("bob")
    assert [pair.verdict for pair in comparison.differences] == ["differs"]
    assert "differ in 1 message" in str(comparison)


def test_a_message_outside_every_protocol_has_no_simulated_twin():
    async def program(me, own):
        await toys.total.play(me, own)
        await (me.send(toys.Note("psst")) if me.first else me.recv(toys.Note))

    [pair] = hushfit.inspect(run(program, INPUTS, views=True)).compare("bob").differences
    assert (pair.message.type, pair.verdict) == ("Note", "only real")


def test_runs_in_memory():
    with pytest.raises(hushfit.BadInput, match="views=True"):
        hushfit.inspect(run(toys.total, INPUTS))
    world = SimulatedWorld({"bob": INPUTS["alice"] + INPUTS["bob"]})
    seen = hushfit.inspect(run(toys.total, INPUTS, views=True, world=world))
    assert seen.parties == ("alice", "bob")
    assert seen.compare().alike


def test_a_recorded_score(scored):
    folder, score = scored
    seen = hushfit.inspect(folder)
    assert sum(message.size for message in seen.messages()) == score.cost.bytes
    for name in seen.parties:
        assert seen.compare(name).alike
        [_, opened] = seen.decrypt(name, path="residual/opening")
        assert opened.values[0].data.tolist() == [score.edges]


@pytest.mark.parametrize("split", ["rows", "columns"])
def test_a_recorded_fit_has_a_simulated_view_for_every_party(tmp_path, split):
    x, noise = np.random.default_rng(1).uniform(size=(2, 45))
    y = x + noise
    parties = {f"site{i}": {"x": x[i::3], "y": y[i::3]} for i in range(3)}
    if split == "columns":
        parties = {"lab": {"x": x}, "clinic": {"y": y}}
    fit = hushfit.fit("y ~ x", parties, split=split, record=tmp_path)
    seen = hushfit.inspect(tmp_path)
    assert seen.parties == tuple(parties)
    assert sum(message.size for message in seen.messages()) == fit.cost.bytes
    assert all(seen.compare(name).alike for name in parties)


@functionality
def unmasked(a, b):
    return None, None


@unmasked.alice
async def tell(me, a):
    await me.send(toys.Masked(me.tape.words(a.shape, np.uint64)))
    await me.send(toys.Masked(a))


@unmasked.bob
async def hear(me, b):
    await me.recv(toys.Masked)
    await me.recv(toys.Masked)


@unmasked.simulator_for_alice
async def fake_hear(sim, a, _):
    await hear.__wrapped__(sim, a)


@unmasked.simulator_for_bob
async def fake_tell(sim, b, _):
    await tell.__wrapped__(sim, sim.tape.words(b.shape, np.uint64))


def test_the_audits_findings_land_on_the_message_at_fault(tmp_path):
    async def both_ways(me, own):
        await toys.total.play(me, own)
        await (tell if me.first else hear)(me, own)
        await (hear if me.first else tell)(me, own)

    checks = check(unmasked, INPUTS, budget=0)
    record(tmp_path, both_ways, {"north": INPUTS["alice"], "south": INPUTS["bob"]})
    file = tmp_path / "audit.json"
    file.write_text("\n".join(json.dumps(each.to_dict()) for each in checks))
    for findings in checks, checks[1], file:
        marked = [m for m in hushfit.inspect(tmp_path, findings=findings).messages() if m.findings]
        assert sorted(m.place for m in marked) == [
            ("unmasked", "north", "south", 1),
            ("unmasked#2", "south", "north", 1),
        ]
    listing = hushfit_command("inspect", tmp_path, "--findings", file, "--messages").out
    assert f"! {checks[1].findings[0].relation}" in listing
    page = tmp_path / "page.html"
    assert (
        "only you" in hushfit_command("inspect", tmp_path, "--findings", file, "--report", page).err
    )
    assert os.name != "posix" or stat.S_IMODE(page.stat().st_mode) == 0o600
    file.write_text("a,b")
    assert "not the output of" in hushfit_command("inspect", tmp_path, "--findings", file).err


def test_a_finding_without_a_message_is_still_shown(toy):
    seen = hushfit.inspect(toy[0], findings=[Finding("outputs", "it is wrong", "bob", "total")])
    assert "Finding at total, on 0 messages: it is wrong" in seen.summary()


def test_the_diagram(toy):
    seen = hushfit.inspect(toy[0])
    assert len(re.findall(r"p\d->>p\d: ", seen.diagram())) == 6
    assert seen.diagram(depth=1, path="deal").splitlines() == [
        "sequenceDiagram",
        "    participant p0 as alice",
        "    participant p1 as bob",
        "    Note over p0,p1: total",
        "    p0-->>p1: 2 messages, 122 B",
    ]


def test_text_stays_text(tmp_path):
    kind = type(HOSTILE, (Message,), {"__annotations__": {"text": str}}, frozen=True)

    async def program(me, _):
        await me.send(kind(HOSTILE))
        await me.recv(kind)
        await toys.clumsy.play(me, HOSTILE)

    record(tmp_path, program, {HOSTILE: None, "bob": None})
    for options in [], ["--messages", "--decrypt", "--compare", "--show", 1], ["--party", "x"]:
        _, out, err = hushfit_command("inspect", tmp_path, *options)
        assert "\\x1b[2J" in out + err
        assert (out + err).replace("\n", "").isprintable()
    for line in hushfit_command("inspect", tmp_path, "--diagram").out.splitlines()[1:]:
        start = r"    (participant p\d as|Note over p0,p1:|p\d-?->>p\d:)"
        assert re.fullmatch(start + r"([\w ,./-]|#\d+;)+", line)


@pytest.mark.parametrize("option", [("--export", "out.json"), ("--report", "out.html")])
def test_secrets_are_written_only_on_request_and_for_the_owner(toy, tmp_path, option):
    file = tmp_path / option[1]
    for secrets in False, True:
        done = hushfit_command("inspect", toy[0], option[0], file, *["--secrets"] * secrets)
        assert (done.status, done.out, "holds secrets" in done.err) == (0, "", secrets)
        assert (str(SECRET) in file.read_text()) is secrets
        assert (
            '"preview"' in file.read_text().partition("<script>")[0].rpartition("</style>")[2]
        ) is secrets
    assert os.name != "posix" or stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [file]


def test_json_on_standard_output(toy):
    [printed] = hushfit_command(
        "inspect", toy[0], "--json", "--party", "bob", "--path", "sealed"
    ).json
    assert (printed["version"], printed["secrets"], list(printed["views"])) == (1, False, ["bob"])
    assert [call["path"] for call in printed["calls"]] == ["sealed"]
    assert printed["messages"][1]["fields"] == [
        {"name": "ciphertexts", "type": "uint8", "shape": [3, 64]}
    ]
    assert hushfit_command("inspect", toy[0], "--json", "--secrets").status == 2


@pytest.mark.parametrize(
    ("option", "name"),
    [("--report", "data.csv"), ("--export", "data.csv"), ("--export", "model.json")],
)
def test_a_slip_does_not_replace_another_kind_of_file(toy, tmp_path, option, name):
    (tmp_path / name).write_text("precious")
    assert hushfit_command("inspect", toy[0], option, tmp_path / name).status == 2
    assert (tmp_path / name).read_text() == "precious"
