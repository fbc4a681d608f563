"""From the keys of a study file to a task's settings, with errors that say what to change."""

import difflib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.rules import RULES
from hushfit.tables.source import printable, quoted

OWN_CHOICES = "json report record predict save encoding listen timeout wait ledger key data"
ONLY_SIMULATED = "seed network"
OF_EVERY_STUDY = ("parties", "missing")
AS_IN_R = {"formula": "models", "vars": "columns", "strata": "by"}


def spelled_alike(keys: Mapping[str, Any]) -> dict[str, Any]:
    """`order-by`, as on the command line, is `order_by`."""
    found = {key.replace("-", "_"): value for key, value in keys.items()}
    if len(found) < len(keys):
        raise BadInput("a setting is given twice, once with - and once with _")
    return found


def settings_from(keys: Mapping[str, Any], kind: type[msgspec.Struct], task: str) -> Any:
    hints = get_type_hints(kind)
    for key in keys:
        _check_known(key, list(hints), task)
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in keys:
            _forgiven(field.name, None, field.type)  # which lists the words that it may be
            raise BadInput(f"a {task} needs the setting {field.name}")
    values = {key: _forgiven(key, value, hints[key]) for key, value in keys.items()}
    return typed(values, kind, f"a setting of the {task}")


def choice(key: str, value: object, choices: Sequence[str]) -> str:
    if word := {each.casefold(): each for each in choices}.get(str(value).strip().casefold()):
        return word
    found = "" if value is None else f", not {quoted(str(value))}"
    raise BadInput(f"it needs {key} = {' or '.join(map(json.dumps, choices))}{found}")


def typed(value: object, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, BadInput):
            raise error.__cause__ from None
        raise BadInput(f"{what} is wrong: {printable(error, 200)}") from None


def _forgiven(key: str, value: object, kind: Any) -> object:
    """A word may be in any case, and a list of one may go without its brackets."""
    for each in kind, *get_args(kind):  # a choice of words may be optional
        if get_origin(each) is Literal and (value is not None or each is kind):
            return choice(key, value, get_args(each))
    if get_origin(kind) is tuple and isinstance(value, str | dict):
        return [value]
    if key == "order_by" and str(value).strip().casefold() == "rows":
        return "rows"
    return value


def _check_known(key: str, known: Sequence[str], task: str) -> None:
    if key in known:
        return
    if key in OWN_CHOICES.split():
        raise BadInput(f"{key} is each party's own choice: give --{key} to `hushfit party`")
    if key in ONLY_SIMULATED.split():
        raise BadInput(f"a real run has no {key}: give --{key} to `hushfit rehearse`")
    if key in (*RULES, "difference_rows"):
        raise BadInput(f"{key} belongs in the [rules] table")
    close = difflib.get_close_matches(AS_IN_R.get(key, key), [*known, *OF_EVERY_STUDY], n=1)
    hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}"
    raise BadInput(f"a {task} has no setting {quoted(key)}. {hint}")
