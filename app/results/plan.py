"""The results of an analysis plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hushfit.actors.cost import Cost
from hushfit.actors.errors import Refusal
from hushfit.results import run
from hushfit.results.document import (
    Block,
    Document,
    Facts,
    Json,
    Paragraph,
    Row,
    Section,
    Table,
    as_builtins,
)
from hushfit.tables.source import quoted

OF_THE_RUN = ("learned", "rules", "cost", "warnings")  # sections that a plan has just once


class Part(NamedTuple):
    name: str
    words: str
    result: run.RunResult | str  # or why it was refused


@dataclass(frozen=True, repr=False)
class Planned(run.RunResult):
    parts: tuple[Part, ...]
    parties: tuple[str, ...]
    disclosures: tuple[str, ...]
    cost: Cost
    viewer: str | None = None

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, which: str | int) -> Any:
        """One analysis's result. If that analysis was refused, this raises its refusal."""
        named = {part.name: part for part in self.parts}
        name, _, result = named[which] if isinstance(which, str) else self.parts[which]
        if isinstance(result, str):
            raise Refusal(f"{quoted(name)}: {result}")
        viewer: dict[str, Any] = {"viewer": self.viewer}
        return replace(result, **viewer)

    def __iter__(self) -> Iterator[str]:
        """The names of the analyses."""
        return (part.name for part in self.parts)

    @property
    def refusals(self) -> dict[str, str]:
        return {name: result for name, _, result in self.parts if isinstance(result, str)}

    @property
    def warnings(self) -> list[str]:
        refused = [f"{quoted(name)} has no result: {why}" for name, why in self.refusals.items()]
        return [*refused, *run.merged({quoted(name): self[name].warnings for name in self._done()})]

    def idle_rules(self) -> tuple[str, ...]:
        each = [set(self[name].idle_rules()) for name in self._done()]
        return tuple(set.intersection(*each))

    def shortfall(self) -> str | None:
        reasons = [f"{quoted(name)}: {why}" for name, why in self.refusals.items()]
        return "\n".join(reasons) or None

    def as_json(self) -> list[Json]:
        lines = []
        for name, _, result in self.parts:
            if isinstance(result, str):
                items = [as_builtins({"refused": result, "cost": self.cost})]
            else:
                items = result.as_json()
            lines += [{"analysis": name} | item for item in items]
        return lines

    def document(self) -> Document:
        documents: dict[str, Document] = {name: self[name].document() for name in self._done()}
        return Document(
            "Analysis plan",
            f"Over {run.parties_in_brief(self.parties)}",
            {"Analyses": str(len(self)), "Parties": str(len(self.parties))},
            [
                Section("overview", "Analyses", [self._overview(documents)]),
                *self.warning_sections(),
                *(s for part in self.parts for s in _sections(part, documents.get(part.name))),
                *self.closing(self.disclosures, self.parties, self.viewer, self.cost),
            ],
            run.copy_label(self.viewer, self.cost),
        )

    def _done(self) -> list[str]:
        return [name for name in self if name not in self.refusals]

    def _overview(self, documents: dict[str, Document]) -> Table:
        rows = [
            Row(name, ["", "refused"], flagged=True)
            if isinstance(result, str)
            else Row(
                name,
                [documents[name].facts.get("Rows", ""), f"{result.noise:g}"],
                flagged=bool(result.warnings),
            )
            for name, _, result in self.parts
        ]
        note = (
            "Noise is a bound on that in any estimate, in standard errors. Each analysis is "
            "weighed against those before it, so put the most important first. A marked one has a "
            "warning."
        )
        return Table("", ["Analysis", "Rows", "Noise"], rows, note)


def _sections(part: Part, document: Document | None) -> list[Section]:
    blocks: list[Block] = [Paragraph(f"{part.words[0].upper()}{part.words[1:]}.")]
    if document is None:
        blocks.append(Paragraph(str(part.result), "warn", "No result:"))
    else:
        blocks += [Facts(document.facts)]
    own = [s for s in document.sections if s.kind not in OF_THE_RUN] if document else []
    return [Section("analysis", part.name, blocks, label="Analysis"), *own]
