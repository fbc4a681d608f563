"""A protocol that sends nothing itself: it calls blind sub-protocols, and opens releases.

    def plain_mean(columns: list[Numbers]) -> float: ...          # the ideal, written apart

    @composed(plain_mean, [ROWS, TOTAL])
    async def mean(me: Party, column: Numbers) -> float:
        rows = await ROWS.open(me, secure_sum, ...)

Its output is an `Outcome`: the result, with the value of each release. One simulator serves all
such protocols, since it has only to hand those values to the sub-protocols' simulators. Whatever
is opened in another way cannot be simulated, and fails the audit.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from hushfit.actors.errors import LoneRefusal, Refusal
from hushfit.actors.party import Party
from hushfit.actors.protocol import MultiParty
from hushfit.actors.release import Log, Opened, Release
from hushfit.actors.simulator import Coalition
from hushfit.actors.tape import Tape

A = TypeVar("A")
T = TypeVar("T")
P = ParamSpec("P")

Body = Callable[Concatenate[Party, A, P], Awaitable[T]]


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """A refusal is an output like any other, and so is all that was opened before it."""

    opened: tuple[Opened, ...] = ()
    result: T | None = None
    refusal: str | None = None

    def unwrap(self) -> T:
        if self.result is None:
            raise Refusal(self.refusal)
        return self.result

    def values(self, release: Release) -> list[Any]:
        return [each.value for each in self.opened if each.release == release]


class Composed(MultiParty[A, Outcome[T], P]):
    """The ideal gives the result alone, so the simulator takes the releases from a real run."""

    def __init__(
        self, body: Body[A, P, T], plain: Callable[..., Any], releases: Sequence[Release]
    ) -> None:
        def ideal(_: Tape, inputs: list[A], *public: Any) -> list[Outcome[T]]:
            try:
                outcome: Outcome[T] = Outcome(result=plain(inputs, *public))
            except Refusal as refusal:
                outcome = Outcome(refusal=str(refusal))
            return [outcome] * len(inputs)

        async def side(me: Party, own: A, /, *args: P.args, **kwargs: P.kwargs) -> Outcome[T]:
            log, result, refusal = Log(me.path, releases), None, None
            with log.kept():
                try:
                    result = await body(me, own, *args, **kwargs)
                except LoneRefusal:
                    raise
                except Refusal as error:
                    refusal = str(error)
            # Branches finish in any order.
            return Outcome(tuple(sorted(log.opened, key=lambda each: each.path)), result, refusal)

        ideal.__name__, ideal.__doc__ = body.__name__, body.__doc__
        super().__init__(ideal)
        self.randomised = True
        self.body, self.releases = body, tuple(releases)
        self.party(side)
        self.simulator(_dictate_releases)


def composed(
    plain: Callable[..., Any], releases: Sequence[Release]
) -> Callable[[Body[A, P, T]], Composed[A, T, P]]:
    """`plain` maps the list of inputs and the public arguments to everyone's result."""
    return lambda body: Composed(body, plain, releases)


async def _dictate_releases(
    sim: Coalition, _: object, outcomes: Mapping[str, Outcome[Any]], /, *__: Any, **___: Any
) -> None:
    for name, outcome in outcomes.items():
        for each in outcome.opened:
            sim.lead.stage.dictate(sim.lead.path + each.path, name, each.value)
