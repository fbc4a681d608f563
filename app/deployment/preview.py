"""What a party can know of a run beforehand, from the study and its own table alone."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

from hushfit import wording
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.remembered import Remembered
from hushfit.deployment.sketch import Sketcher
from hushfit.deployment.study import Study
from hushfit.forecast.forecaster import Forecaster
from hushfit.forecast.noise import Outlook, outlooks
from hushfit.forecast.rehearsals import Forecast
from hushfit.jobs import Job
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import RULES, Rules
from hushfit.results.releases import Disclosure
from hushfit.results.run import loosened
from hushfit.tables import Source, Table, open_table
from hushfit.tables.source import quoted

OWN_VIEW = (
    "That is from this site's table and ledger alone. Other sites' rows can add noise or bring a "
    "refusal, and can also cover a row that stands out here"
)


@dataclass(frozen=True, repr=False)
class Preview:
    name: str
    peers: tuple[str, ...]
    task: str  # in words
    columns: tuple[str, ...]
    rows: int  # this party's complete rows
    disclosure: Disclosure
    rules: dict[str, float]
    forecaster: Forecaster = field(compare=False)
    weigh: Callable[[], dict[str, Outlook]] = field(compare=False)
    fingerprints: dict[str, str] = field(default_factory=dict)  # if the certificates were read

    @property
    def estimate(self) -> Forecast:
        """Rehearsing takes some seconds, so it is done only when this is first asked for."""
        return self.forecaster.likely

    @cached_property
    def outlooks(self) -> dict[str, Outlook]:
        """Each analysis's noise, in a row split. This too is worked out when first asked for."""
        return self.weigh()

    def summary(self) -> str:
        return "\n".join(self.paragraphs())

    def paragraphs(self) -> Iterator[str]:
        """One by one, since the later ones take a while."""
        yield self.facts()
        for place, sentence in enumerate(self.forecaster.sentences()):
            yield _line("" if place else "Expected", sentence)
        for place, (name, outlook) in enumerate(self.outlooks.items()):
            text = f"{quoted(name)}: {outlook.in_words()}" if name else outlook.in_words()
            yield _line("" if place else "Noise", text)
        if self.outlooks:
            yield _line("", OWN_VIEW)

    def facts(self) -> str:
        consent = "whether each party's ledger allows the run"
        own_consent = "whether its own ledger allows the run"
        shared = {rule: value for rule, value in self.rules.items() if rule in RULES}
        facts = [
            ("Party", f"{self.name}, with {wording.listing(self.peers)}"),
            ("Study", self.task),
            ("Reads", f"{self.rows:,} complete rows of {', '.join(map(quoted, self.columns))}"),
            ("Learns", wording.listing([*self.disclosure.learns, consent])),
            ("Discloses", wording.listing([own_consent, *self.disclosure.discloses])),
            ("Rules", ", ".join(f"{rule}={value:g}" for rule, value in self.rules.items())),
            *(("Warning", sentence) for sentence in loosened(Rules().changed(shared))),
        ]
        lines = [_line(label, text) for label, text in facts]
        for name, fingerprint in self.fingerprints.items():
            lines += [
                f"{'Pinned':<11}{name}'s certificate, with the fingerprint",
                " " * 11 + fingerprint,
            ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()


def _line(label: str, text: str) -> str:
    return textwrap.fill(text, 88, initial_indent=f"{label:<11}", subsequent_indent=" " * 11)


class Prepared(NamedTuple):
    private: Any
    sketcher: Sketcher
    memory: Remembered
    preview: Preview


def prepare(
    study: Study,
    job: Job[Any, Any, Any],
    name: str,
    data: Source,
    encoding: str | None,
    ledger: Ledger,
) -> Prepared:
    """Read and check this party's table. Nothing here touches the network."""
    table = open_table(data, label=name, encoding=encoding, missing=study.missing)
    memory = Remembered(ledger, name, table, study.id)
    private, columns = job.prepare(name, table, memory), job.columns(name, table)
    sketcher = Sketcher(table, columns, study.id)
    preview = Preview(
        name=name,
        peers=tuple(peer for peer in study.names if peer != name),
        task=study.in_words(),
        columns=(*columns, *filter(None, [study.id])),
        rows=sketcher.complete.rows,
        disclosure=job.disclosure(name),
        rules=study.rules,
        forecaster=Forecaster(job, _lenient(study), name, table, study.partner(name, table)),
        weigh=partial(_outlooks, study, table, memory),
    )
    return Prepared(private, sketcher, memory, preview)


def _outlooks(study: Study, table: Table, memory: Remembered) -> dict[str, Outlook]:
    if study.pairs_rows:  # which rows are used is known only during the run
        return {}
    return outlooks(_lenient(study), table, memory if memory.ledger.path.exists() else Memory())


def _lenient(study: Study) -> Job[Any, Any, Any]:
    """A level that is rare in a stand-in need not be so in the study."""
    return study.with_rules({"level_rows": 1} if "level_rows" in study.rules else {}).job()
