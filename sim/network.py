"""How long a run would take on a real network, worked out without waiting."""

import re
import time
from collections import defaultdict, deque
from contextvars import ContextVar
from dataclasses import dataclass

import trio

from hushfit.actors.errors import BadInput
from hushfit.actors.messages import Frame
from hushfit.actors.party import Observer, Party

current_party: ContextVar[str] = ContextVar("current_party")


@dataclass(frozen=True)
class Network:
    name: str
    bits_per_second: float
    round_trip_seconds: float

    @staticmethod
    def named(name: "str | Network") -> "Network":
        """`lan`, `wan`, or a bandwidth and a round trip such as `20Mbit,80ms`."""
        if isinstance(name, Network):
            return name
        if known := NETWORKS.get(name.strip().lower()):
            return known
        if not (match := DESCRIBED.fullmatch(name.strip())) or not float(match[1]):
            raise BadInput(
                f"unknown network {name!r}: use {' or '.join(NETWORKS)}, or a bandwidth in bits "
                "and a round trip, such as 20Mbit,80ms"
            )
        rate, prefix, delay, unit = match.groups()
        return Network(name, float(rate) * PREFIXES[prefix.lower()], float(delay) * UNITS[unit])


PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1}
NUMBER = r"(\d{1,12}(?:\.\d{1,12})?) ?"
DESCRIBED = re.compile(rf"{NUMBER}([kKmMgG]?)(?:bit/s|bit|bps)[, ]+{NUMBER}(us|ms|s)")
NETWORKS = {"lan": Network("lan", 1e9, 0.001), "wan": Network("wan", 1e8, 0.050)}


class Clocks(Observer, trio.abc.Instrument):
    """A virtual clock for each party, moved on by its own work and by the messages it awaits.

    Each party has one core, and one uplink that its messages queue for.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self._now: defaultdict[str, float] = defaultdict(float)
        self._uplink_free: defaultdict[str, float] = defaultdict(float)
        self._arrivals: defaultdict[tuple[str, str, str], deque[float]] = defaultdict(deque)
        self._charged_until = time.thread_time()

    @property
    def seconds(self) -> float:
        return max(self._now.values(), default=0.0)

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        self._charged_until = time.thread_time()

    def after_task_step(self, task: trio.lowlevel.Task) -> None:
        if name := task.context.get(current_party):
            self._charge(name)

    def computed(self, me: Party, seconds: float) -> None:
        self._now[me.name] += seconds

    def sent(self, me: Party, receiver: str, frame: Frame) -> None:
        self._charge(me.name)
        start = max(self._now[me.name], self._uplink_free[me.name])
        self._uplink_free[me.name] = start + 8 * frame.size / self.network.bits_per_second
        arrival = self._uplink_free[me.name] + self.network.round_trip_seconds / 2
        self._arrivals[me.name, receiver, frame.path].append(arrival)

    def received(self, me: Party, sender: str, frame: Frame) -> None:
        self._charge(me.name)
        arrival = self._arrivals[sender, me.name, frame.path].popleft()
        self._now[me.name] = max(self._now[me.name], arrival)

    def _charge(self, name: str) -> None:
        before, self._charged_until = self._charged_until, time.thread_time()
        self._now[name] += self._charged_until - before
