"""All that a user can read from a stored file, as plain data, through the public API alone."""

import hashlib
import json

import msgspec

import hushfit


def plain(value):
    """As JSON holds it, with null for NaN."""
    return json.loads(msgspec.json.encode(value, enc_hook=lambda array: array.tolist()))


def model_figures(path, new_rows):
    saved = hushfit.load(path)
    return plain(
        {
            "split": saved.split,
            "parties": saved.parties,
            "disclosures": saved.disclosures,
            "comparison": saved.comparison().to_dicts(),
            "models": [_one_model(saved[index], new_rows) for index in range(len(saved))],
        }
    )


def _one_model(fit, new_rows):
    [figures] = fit.as_json(new_rows)
    if figures["family"] == "gaussian":
        wide = fit.predict(new_rows, level=0.9, interval="prediction")
        figures["prediction_interval"] = wide.frame().to_dict(as_series=False)
    figures["coefficient_table"] = fit.coefficient_table().to_dicts()
    figures["splines"] = {c.term: _five_points(c) for c in fit.curves() if c.knots}
    return figures


def _five_points(curve):
    return [line[:: len(line) // 4] for line in (curve.x, curve.effect, curve.lower, curve.upper)]


def recording_figures(folder):
    seen = hushfit.inspect(folder)
    messages = seen.messages()
    return plain(
        {
            "parties": seen.parties,
            "calls": [call.path for call in seen.calls()],
            "messages": [[m.path, m.type, m.sender, m.receiver, m.round, m.size] for m in messages],
            "payloads": hashlib.sha256(b"".join(m.payload() for m in messages)).hexdigest(),
            "views": {
                name: {key: view[key] for key in ("release", "error", "reason", "alike")}
                for name, view in seen.to_dict()["views"].items()
            },
            "opened": {name: _opened(seen, name) for name in seen.recordings},
        }
    )


def _opened(seen, party):
    """A digest of the party's inputs, outputs and Paillier plaintexts."""
    values = [value for opened in seen.decrypt(party, most=1) for value in opened.values]
    data = [(v.name, v.data.tolist() if hasattr(v.data, "tolist") else v.data) for v in values]
    return [len(values), hashlib.sha256(repr(data).encode()).hexdigest()]
