"""The audit: real views against simulated ones. `docs/audit.md` says what it can show."""

from hushfit.sim.audit.checks import assert_correct, assert_no_leak, check, check_entry
from hushfit.sim.audit.entry import Case, Entry, Residues, Seen, Weakness
from hushfit.sim.audit.findings import Check, Finding

__all__ = [
    "Case",
    "Check",
    "Entry",
    "Finding",
    "Residues",
    "Seen",
    "Weakness",
    "assert_correct",
    "assert_no_leak",
    "check",
    "check_entry",
]
