"""Table 1, as figures and as a paper prints it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hushfit.actors.cost import Cost
from hushfit.protocols.description.table import ALL, OTHER, Description, Shielded, Summary
from hushfit.protocols.disclosure.rules import RULES
from hushfit.results import run
from hushfit.results.document import Document, Json, Row, Section, Table, as_builtins
from hushfit.results.numbers import number
from hushfit.wording import listing

if TYPE_CHECKING:
    import polars as pl

QUARTILES = "q1", "median", "q3"

_BEARING = "sites", "party_rows", "level_rows", "interval_rows", "dominance", "stopped_runs", "blur"
_VISIBLE_IN_COUNTS, _VISIBLE_IN_MEAN, _VISIBLE_IN_SD = 1.5, 0.1, 0.02
_WHY = "With less, the figures could show which group a person is in, or another of their values."


@dataclass(frozen=True, repr=False)
class Described(run.RunResult):
    description: Description
    subject: str
    """The groups and the subset, in words."""
    parties: tuple[str, ...]
    learned: tuple[str, ...]
    cost: Cost
    viewer: str | None = None

    @property
    def groups(self) -> dict[str, dict[str, Json]]:
        """By group and column. A figure that is hidden is None."""
        return {
            group: {column: _figures(summary) for column, summary in columns.items()}
            for group, columns in self.description.groups.items()
        }

    @property
    def sizes(self) -> dict[str, int | None]:
        """The rows in each group."""
        return dict(self.description.sizes)

    @property
    def warnings(self) -> list[str]:
        """A person's worth of noise is no news here: every table has it."""
        found = self.description
        warnings = run.loosened(found.rules, self.idle_rules()) + [
            f"A mean and standard deviation of {column} are hidden, since one row would decide "
            "them. Check for a placeholder or a mistyped value. To leave it out, use a condition "
            "on that column."
            for column in found.dominated
        ]
        if found.in_counts >= _VISIBLE_IN_COUNTS:
            warnings.append(f"Counts carry more noise, of about {found.in_counts:.0f} rows. {_WHY}")
        return [*warnings, *_shield_warnings(found.shielded)]

    def idle_rules(self) -> tuple[str, ...]:
        return tuple(name for name in RULES if name not in _BEARING)

    def frame(self) -> "pl.DataFrame":
        """One row for each figure."""
        import polars as pl

        rows = []
        for group, columns in self.groups.items():
            for column, figures in columns.items():
                levels = figures.pop("levels", {})
                rows += [(group, column, name, None, value) for name, value in figures.items()]
                rows += [(group, column, "count", name, value) for name, value in levels.items()]
        texts = dict.fromkeys(["group", "column", "figure", "level"], pl.String)
        return pl.DataFrame(rows, {**texts, "value": pl.Float64}, orient="row")

    def to_dict(self) -> Json:
        """What `--json` prints."""
        own = {"groups": self.groups, "sizes": self.sizes, "cost": self.cost}
        return as_builtins(own | self.run_as_json())

    def as_json(self) -> list[Json]:
        return [self.to_dict()]

    def document(self) -> Document:
        groups = self.description.groups
        rows = [Row("Rows", [self._count(size) for size in self.sizes.values()])]
        for column in groups[ALL]:
            rows += self._rows(column, [each[column] for each in groups.values()])
        return Document(
            "Table 1",
            self.subject,
            {"Rows": self._count(self.sizes[ALL]), "Parties": str(len(self.parties))},
            [
                *self.warning_sections(),
                Section("description", "", [Table("", ["", *groups], rows, self._note())]),
                *self.closing(self.learned, self.parties, self.viewer, self.cost),
            ],
            run.copy_label(self.viewer, self.cost),
        )

    def _rows(self, column: str, summaries: list[Summary]) -> list[Row]:
        lines: dict[str, list[str]] = {}
        if summaries[0].levels is None:
            lines["mean (sd)"] = [_mean(each) for each in summaries]
            lines["median (q1, q3)"] = [_median(each) for each in summaries]
        rows = [Row(name, cells, nested=True) for name, cells in lines.items()]
        for level in dict.fromkeys(name for each in summaries for name in each.levels or ()):
            cells = [self._share((each.levels or {}).get(level), each.n) for each in summaries]
            rows.append(Row(level, cells, nested=True))
        if any(each.missing != 0 for each in summaries):
            rows.append(Row("(missing)", [self._count(s.missing) for s in summaries], nested=True))
        return [Row(column, [""] * len(summaries)), *rows]

    def _count(self, count: int | None) -> str:
        return f"<{self.description.rules.level_rows}" if count is None else f"{count:,}"

    def _share(self, count: int | None, n: int | None) -> str:
        return self._count(count) + (f" ({min(count / n, 1):.1%})" if count and n else "")

    def _note(self) -> str:
        rules = self.description.rules
        notes = ["Percentages are of the values that are not missing."]
        if rules.level_rows:
            notes.append(
                f"Counts under {rules.level_rows}, zeros too, are hidden. So that no total gives "
                "them back, their rows may be added to the other levels in their group. A level "
                f"that is so rare overall is not named, and counts as {OTHER}."
            )
        *groups, everyone = self.sizes.values()
        if groups and (everyone or 0) > sum(filter(None, groups)):
            notes.append(f"Rows whose group is missing or hidden count under {ALL} alone.")
        if rules.blur:
            notes.append("Counts and sums carry noise the size of about one person.")
        return " ".join([*notes, "Quartiles are round numbers within a few rows of the true ones."])


def _shield_warnings(shielded: Mapping[str, Shielded]) -> list[str]:
    noisy = [
        f"{column} ({each.in_mean:.1g} standard errors in a mean, {each.in_sd:.0%} in an sd)"
        for column, each in shielded.items()
        if each.in_mean >= _VISIBLE_IN_MEAN or each.in_sd >= _VISIBLE_IN_SD
    ]
    warnings = [f"Some groups carry more noise in {listing(noisy)}. {_WHY}"] if noisy else []
    if swamped := [column for column, each in shielded.items() if each.is_swamped]:
        warnings.append(
            f"Some means or standard deviations of {listing(swamped)} are hidden, since the noise "
            "that hides the outlying rows would swamp them. Use the quartiles, take logarithms, or "
            "merge small groups."
        )
    return warnings


def _figures(summary: Summary) -> Json:
    figures: Json = {"n": summary.n, "missing": summary.missing}
    if summary.is_numeric:
        figures |= {"mean": summary.mean, "sd": summary.sd}
    if summary.levels is not None:
        return figures | {"levels": dict(summary.levels)}
    return figures | dict(zip(QUARTILES, summary.quartiles or [None] * 3, strict=True))


def _mean(summary: Summary) -> str:
    if summary.mean is None:
        return "hidden"
    if summary.sd is None:
        return f"{number(summary.mean, 3)} (hidden)"
    return f"{number(summary.mean, _digits(summary.mean, summary.sd))} ({number(summary.sd, 3)})"


def _median(summary: Summary) -> str:
    if not summary.quartiles:
        return "hidden"
    low, median, high = summary.quartiles
    digits = _digits(median, high - low)
    return f"{number(median, digits)} ({number(low, digits)}, {number(high, digits)})"


def _digits(value: float, spread: float) -> int:
    """Enough to show a hundredth of the spread."""
    return 3 + min(max(0, len(f"{abs(value) / spread:.0f}") - 1) if spread else 1, 12)
