"""The stored format, which is apart from the classes that it stores."""

import json

import msgspec
import pytest

import hushfit
from hushfit.fitting import model_format, saved


def paths(kind, path=""):
    """Every key that a type can hold. A tag tells the members of a union apart."""
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield (here := f"{path}{kind.tag or ''}.{field.name}")
            yield from paths(field.type, here)
    for name in "item_type", "value_type":
        if hasattr(kind, name):
            yield from paths(getattr(kind, name), path)
    for member in getattr(kind, "types", ()):
        yield from paths(member, path)


def test_the_file_stores_every_field_of_a_model():
    held, stored = (
        set(paths(msgspec.inspect.type_info(kind)))
        for kind in (saved.SavedModels, model_format.File)
    )
    held = {path for path in held if not path.startswith(".rules.")}
    assert ".models.design.encodingsspline.knots" in held
    assert held - stored == set(), "add these, with defaults, to app/fitting/model_format.py"
    assert stored - held == {".format", ".version"}, "a key that goes needs a new version"


def version_1(formula, encodings, weights):
    size = len(weights)
    model = {
        "design": {"formula": formula, "encodings": encodings},
        "weights": weights,
        "covariance_root": [[1.0]] * size,
        "basis_means": [0.0] * size,
        "n": 99,
        "edf": size,
        "deviance": 9,
        "null_deviance": 20,
        "diagnostics": {"n": 99},
    }
    header = {"format": "hushfit-model", "version": 1, "split": "rows", "parties": ["a", "b"]}
    return header | {"models": [model]}


def test_in_version_1_the_words_that_are_now_constants_were_columns(tmp_path):
    line = {"type": "numeric", "centre": 0, "scale": 1}
    encodings = dict.fromkeys(["NA", "I(x*pi)", "pi (2)"], line)
    old = version_1("y ~ NA + I(x*pi) + `pi (2)`", encodings, [1, 10, 100, 1000])
    (tmp_path / "old.json").write_text(json.dumps(old))
    hushfit.load(tmp_path / "old.json").save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text())["version"] == 2
    for name in "old.json", "new.json":
        new_rows = {"NA": [2.0], "x": [3.0], "pi": [2.0], "pi (2)": [4.0]}
        assert hushfit.predict(tmp_path / name, new_rows).values == pytest.approx([4621])


@pytest.mark.parametrize(("version", "reason"), [(3, "upgrade hushfit"), (0, "another format")])
def test_an_unknown_version_is_refused(tmp_path, version, reason):
    (tmp_path / "m.json").write_text(json.dumps(version_1("y ~ 1", {}, [1]) | {"version": version}))
    with pytest.raises(hushfit.BadInput, match=reason):
        hushfit.load(tmp_path / "m.json")
