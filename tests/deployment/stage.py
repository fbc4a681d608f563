"""A folder with keys, tables and a study, whose parties meet on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import trio
from command import Outcome

import hushfit
from hushfit.actors.net.meeting import Address, Meeting, Peer
from hushfit.actors.net.tls.identity import Certificate, Identity

PATIENCE = 120  # seconds; reached only if something hangs
SCORE = {"task": "score", "predicted": "fitted", "observed": "cost"}


class Stage(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.addresses = folder, {}

    def address(self):
        """A port that stays bound here, so that only this test's own listeners can have it."""
        held = self.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        if sys.platform != "linux":  # elsewhere, a port cannot be held for another socket
            with held:
                return f"127.0.0.1:{held.getsockname()[1]}"
        return f"127.0.0.1:{held.getsockname()[1]}"

    def cast(self, *names, hidden=None):
        for name in names:
            hushfit.keygen(name, self.folder)
            self.addresses[name] = None if name == hidden else self.address()

    def study(self, file="study.toml", addresses=None, **settings):
        return hushfit.study(self.folder / file, addresses or self.addresses, **settings)

    def score(self, rows=60, hidden=None, **settings):
        self.cast("alice", "bob", hidden=hidden)
        self.study(**SCORE, **settings)
        fitted, noise = np.random.default_rng(1).normal(size=(2, rows))
        ids = [f"p{number}" for number in range(rows)]
        self.tables(alice={"id": ids, "fitted": fitted}, bob={"id": ids, "cost": fitted + noise})

    def sites(self, hidden=None, **settings):
        self.cast("north", "south", "west", hidden=hidden)
        self.study(**{"task": "fit", "split": "rows", "models": ["y ~ x + group"], **settings})
        self.tables(**{name: people(80, seed) for seed, name in enumerate(self.addresses)})

    def columns(self, hidden=None):
        self.cast("alice", "bob", hidden=hidden)
        self.study(task="fit", split="columns", models=["y ~ x + z"], id="id")
        table = people(200).with_row_index("id")
        self.tables(alice=table["id", "x"], bob=table["id", "z", "y"])

    def tables(self, **tables):
        for name, columns in tables.items():
            pl.DataFrame(columns).write_csv(self.folder / f"{name}.csv")

    def files(self):
        return {name: self.folder / f"{name}.csv" for name in self.addresses}

    def arguments(self, name, *extra, study="study.toml"):
        own = f"--as {name} --key {name}.key --data {name}.csv --ledger {name}.ledger"
        return ["party", study, *own.split(), f"--wait={PATIENCE}", *map(str, extra)]

    def start(self, arguments, *, fault=""):
        """A real process, which is killed at the end of the test if it is still there."""
        environment = dict(os.environ)
        if environment.pop("PYTHONDONTWRITEBYTECODE", None):  # or each would compile numpy anew
            environment["PYTHONPYCACHEPREFIX"] = str(self.folder.parent / "bytecode")
        process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("victim.py"), fault, *arguments],
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def together(self, background=None, /, **own):
        """Each party's result or error, from `party_async` in this process."""

        def one(name, study="study.toml", data=None, **options):
            options = {"ledger": f"{name}.ledger", "quiet": True, "wait": PATIENCE, **options}
            data = f"{name}.csv" if data is None else data
            return partial(hushfit.party_async, study, name, f"{name}.key", data, **options)

        parties = {name: one(name, **own.get(name, {})) for name in self.addresses}
        return gather(parties, background)

    def meeting(self, name, *, dial=None, **changes):
        """For the links alone. `dial` overrides some peers' addresses."""
        peers = {
            other: Peer(Certificate.load(self.folder / f"{other}.crt"), at and Address.parse(at))
            for other, at in {**self.addresses, **(dial or {})}.items()
        }
        me = peers.pop(name)
        usual = {"terms": {}, "wait": PATIENCE, "timeout": PATIENCE, "tell": lambda news: None}
        identity = Identity(me.certificate, self.folder / f"{name}.key")
        return Meeting(name, identity, me.address, peers, **{**usual, **changes})


def gather(tasks, background=None):
    """Run async functions side by side, and give each one's result or expected error."""
    outcomes = {}

    async def keep(name):
        try:
            outcomes[name] = await tasks[name]()
        except (hushfit.HushfitError, MemoryError) as error:
            outcomes[name] = error

    async def main():
        with trio.fail_after(PATIENCE):
            async with trio.open_nursery() as outer:
                if background:
                    outer.start_soon(background)
                async with trio.open_nursery() as nursery:
                    for name in tasks:
                        nursery.start_soon(keep, name)
                outer.cancel_scope.cancel()

    trio.run(main)
    return {name: outcomes[name] for name in tasks}


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows))
    group = random.permutation(np.resize(["a", "b"], rows))
    return pl.DataFrame({"x": x, "z": z, "group": group, "y": np.sin(x) + z + noise})


def finish(process):
    """What a process gave, once it has ended with no traceback and has left no child behind."""
    out, err = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in err
    try:
        os.killpg(process.pid, 0)
    except ProcessLookupError:
        return Outcome(process.returncode, out, err)
    raise AssertionError("a process was left behind")


def await_line(process, words):
    for line in process.stderr:
        if words in line:
            return
    raise AssertionError(f"the process ended without saying {words!r}")
