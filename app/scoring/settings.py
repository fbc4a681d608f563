"""What the two parties of a score must agree on."""

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.rules import Rules
from hushfit.tables.source import quoted

ENGINES = ("fast", "paillier")
FAMILIES = ("gaussian", "binomial")
PAIRS = ("band", "all")
KEY_BITS = range(2048, 8192 + 1, 256)


class ScoreSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    predicted: str
    observed: str
    order_by: str = "predicted"
    id: str | None = None
    engine: str = "fast"
    key_bits: int = 3072
    pairs: str = "band"
    family: str | None = None  # gaussian, unless the observations are all 0 or 1
    rules: Rules = Rules()

    def check(self) -> None:
        for option, value, allowed in (
            ("family", "gaussian" if self.family is None else self.family, FAMILIES),
            ("engine", self.engine, ENGINES),
            ("pairs", self.pairs, PAIRS),
        ):
            if value not in allowed:
                raise BadInput(f"{option} is {quoted(value)}: use {' or '.join(allowed)}")
        if self.key_bits not in KEY_BITS:
            raise BadInput(
                f"key bits is {self.key_bits}: use a multiple of {KEY_BITS.step} from "
                f"{KEY_BITS[0]} to {KEY_BITS[-1]}, since shorter keys are not safe"
            )
        if self.pairs == "all" and self.engine != "paillier":
            raise BadInput("testing all pairs needs the paillier engine, and finds no more edges")
