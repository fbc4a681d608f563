"""`hushfit.study`, which writes a commented study file."""

import json
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from hushfit.deployment import ledger
from hushfit.deployment.study import VERSION, Study, parse_study
from hushfit.files import PathName, write_whole

_INTRODUCTION = """\
A hushfit study. Every party holds a copy, and the run starts only if the copies agree. Comments, \
paths and addresses may differ. A line that starts with # and a setting shows its default, or an \
example."""

_NOTES = {
    "predicted": "The first party's column of predictions.",
    "observed": "The second party's column of observations.",
    "split": 'What the parties hold different parts of: "rows" or "columns".',
    "models": "One formula, or several to compare.",
    "columns": "The columns or expressions to describe.",
    "by": "Describe each level of this column apart too.",
    "family": '"gaussian", "binomial" or, in a fit, another such as "poisson".',
    "link": 'Such as "log" or "probit". The default is as in R.',
    "weights": "An expression for each row's prior weight.",
    "subset": "Use only the rows where this holds.",
    "errors": '"model", or "robust" for sandwich standard errors.',
    "cluster": "A column of clusters, for robust errors that allow for them.",
    "contrast": "Sums of coefficients to report, each with its standard error.",
    "smoothing": 'How s() chooses its smoothness in a row split: "reml" or "gcv".',
    "id": "Match two tables' rows privately on this column, and not by position.",
    "order_by": 'The order in which to check the residuals: a column, or "rows".',
    "missing": "Other spellings of a missing value. A party can add its own, with --missing.",
    "engine": '"fast", or "paillier" for the protocol of the paper, which is slow.',
    "key_bits": "The size of the Paillier key.",
    "pairs": 'Which pairs the paillier engine tests: "band" or "all".',
    "sites": "The fewest sites in a row split.",
    "party_rows": "The fewest complete rows at each party.",
    "level_rows": "The fewest rows in a factor level.",
    "interval_rows": "The fewest rows between two knots.",
    "coefficient_share": "The most coefficients for each row.",
    "leverage": "The highest leverage of any row.",
    "dominance": "The largest share of a column's variation in one row.",
    "exposure": "The largest share of a person's variance that all results may explain.",
    "stopped_runs": "The most refused or stopped runs on the same people.",
    "most_models": "In a row split, the most models that are fitted to the same people.",
    "end_questions": "The most questions that could probe the extremes of one column.",
    "blur": "0 gives R's digits, with no noise, if every party sets it.",
    "hide_matches": "0 is faster, but shows each party which of its IDs the other has.",
    "explained": "In a column split, the largest share of the deviance that a model may explain.",
    "equations": "In a column split, the most columns of one party for each row in a rare level.",
    "observed_spread": "In a score, the least spread of the observations beside the predictions'.",
    ledger.RULE: "The fewest rows by which a party's rows may differ from an earlier run's.",
}
_EXAMPLES = {
    "missing": ["n/a", "-99"],
    "id": "id",
    "order_by": "rows",
    "columns": ["age", "sex"],
    "by": "arm",
    "family": "gaussian",
    "link": "log",
    "weights": "weight",
    "subset": "age >= 18",
    "cluster": "patient",
    "contrast": ["10*age"],
}


def study(
    path: PathName,
    parties: Mapping[str, str | None],
    *,
    task: str,
    rules: Mapping[str, object] | None = None,
    **settings: Any,
) -> Path:
    """Write a new study file. `parties` maps each name to HOST:PORT, or None if it only dials.

    `settings` are the keys of the file, and NAME.crt is expected beside it.

    >>> hushfit.study("study.toml", {"lab": "lab.example.org:7001", "clinic": None},
    ...               task="score", predicted="fitted", observed="cost")
    """
    target = Path(path).expanduser()
    given = {key: value for key, value in settings.items() if value is not None}
    members = {n: {"certificate": f"{n}.crt", "address": at} for n, at in parties.items()}
    document = {"task": task, **given, "rules": dict(rules or {}), "parties": members}
    checked = parse_study(document, target)
    checked.check_addresses()
    checked.job()
    write_whole(target, _text(checked, {*given, *(rules or {})}), overwrite=False)
    return target


def _text(study: Study, chosen: set[str]) -> str:
    def entries(values: Mapping[str, object]) -> list[str]:
        lines = []
        for key, value in values.items():
            note = f"# {_NOTES[key]}\n" if key in _NOTES else ""
            shown = _toml(_EXAMPLES.get(key, "") if value is None else value)
            lines.append(f"{note}{'' if key in chosen else '# '}{key} = {shown}")
        return lines

    settings = msgspec.to_builtins(study.settings)
    settings.pop("rules", None)
    analyses = (
        "\n".join(
            ["[[analysis]]", *(f"{k} = {_toml(v)}" for k, v in each.items() if v is not None)]
        )
        for each in settings.pop("analysis", ())
    )
    parts = [
        _comment(_INTRODUCTION),
        f"version = {VERSION}\ntask = {_toml(study.task)}",
        *entries({**settings, "missing": study.missing or None}),
        *analyses,
        _comment("Disclosure thresholds. A party can also change its own, with --rule.")
        + "\n[rules]",
        *entries(study.rules),
        _comment(
            "The parties, in order. Each makes its certificate with `hushfit keygen NAME`; paths "
            "are relative to this file. One party may omit its address, and then only dials out."
        ),
    ]
    for name, member in study.members.items():
        address = (
            f"address = {_toml(member.address)}" if member.address else '# address = "HOST:PORT"'
        )
        key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)
        parts.append(f"[parties.{key}]\n{address}\ncertificate = {_toml(member.certificate)}")
    return "\n\n".join(parts) + "\n"


def _comment(text: str) -> str:
    return textwrap.fill(text, 92, initial_indent="# ", subsequent_indent="# ")


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
