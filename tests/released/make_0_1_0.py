"""How hushfit 0.1.0 wrote the folder `0.1.0`, from made-up data. Never run it with another release.

`figures.json` holds what that release read back from each file.
"""

import json
import os
import shutil
import socket
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import trio
from reading import model_figures, recording_figures

import hushfit

SITES = "north", "south", "west"
ROW_MODELS = {
    "gaussian": [
        "y ~ x + f*z + C(dose) + offset(log(time))",
        "y ~ bs(x, df=5) + ns(z, df=3) + f",
        "y ~ s(x) + s(z, k=5) + g",
        "y ~ s(x, k=5)*g + z",
        "y ~ truncated_power(x, knots=[4, 6]) + ns(z, knots=[50], boundary=[20, 80])",
        "y ~ 0 + f + f:x + I(z**2) + sqrt(time) + `odd name`",
        "y ~ bs(x, df=auto)*g + x:z",
    ],
    "binomial": ["event ~ s(x, k=6) + f", "event ~ ns(x, df=3) + g*z"],
    "poisson": ["count ~ bs(x, knots=[5]) + f + offset(log(time))", "count ~ s(x, k=5) + g:z"],
}
COLUMN_MODELS = ["y ~ x*f + z + g + offset(time)", "y ~ bs(x, df=5) + ns(z, df=3)", "y ~ s(x) + g"]
STUDIES = {
    "rows": (
        SITES,
        {"task": "fit", "split": "rows", "models": ["y ~ x + g"], "smoothing": "gcv"}
        | {"family": "gaussian", "order_by": "z", "rules": {"level_rows": 12}},
    ),
    "columns": (
        ("clinic", "insurer"),
        {"task": "fit", "split": "columns", "models": ["y ~ x + z"], "id": "id"},
    ),
    "score": (
        ("clinic", "insurer"),
        {"task": "score", "predicted": "fitted", "observed": "y", "id": "id", "order_by": "rows"}
        | {"engine": "fast", "rules": {"difference_rows": 8}},
    ),
}


def people(rows, seed):
    random = np.random.default_rng(seed)
    x, z, time = (random.uniform(*span, rows).round(2) for span in [(0, 10), (30, 70), (1, 3)])
    f, g = random.choice(["a", "b", "Ça"], rows), random.choice(["no", "yes"], rows)
    signal = np.sin(x / 2) * np.where(g == "yes", 1.5, 1) + 0.02 * z + 0.5 * (f == "b")
    columns = {"id": [f"p{seed}-{row:03}" for row in range(rows)], "x": x, "z": z, "f": f, "g": g}
    columns |= {"time": time, "dose": random.choice([1, 2, 5], rows)}
    columns["odd name"] = random.normal(size=rows).round(2)
    columns["fitted"] = signal.round(3)
    columns["y"] = (signal + random.normal(0, 0.5, rows)).round(3)
    columns["event"] = np.where(random.logistic(size=rows) < signal - 1.3, "yes", "no")
    columns["count"] = random.poisson(time * np.exp(signal / 2))
    return pl.DataFrame(columns)


def write_tables():
    for seed, site in enumerate(SITES):
        table = people(120, seed)
        table[5, "y"] = None
        table.write_csv(f"{site}.csv")
    both = people(210, 7)
    both[8, "z"] = None
    both[:205].select("id", "x", "f", "fitted").write_csv("clinic.csv")
    both[3:].reverse().select("id", "z", "g", "time", "y").write_csv("insurer.csv")
    new = people(12, 9)
    new[0, "x"], new[1, "x"], new[2, "z"] = -1.0, 11.0, None
    new.write_csv("new.csv")


def tables(names):
    return {name: f"{name}.csv" for name in names}


def write_models():
    for family, models in ROW_MODELS.items():
        hushfit.fit(models, tables(SITES), split="rows", family=family).save(f"rows-{family}.json")
    hushfit.fit("log(time) ~ s(x)", tables(SITES), split="rows", smoothing="gcv").save(
        "rows-gcv.json"
    )
    pair = tables(["clinic", "insurer"])
    hushfit.fit(COLUMN_MODELS, pair, split="columns", id="id").save("columns.json")
    hushfit.fit("y ~ s(x) + s(z) + f", pair, split="columns", id="id").save("columns-smooths.json")


def write_study_and_ledgers(study, names, settings):
    addresses = {}
    for name in names:
        if not Path(f"{name}.key").exists():
            hushfit.keygen(name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            addresses[name] = f"127.0.0.1:{probe.getsockname()[1]}"
    hushfit.study(f"{study}.toml", addresses | {names[-1]: None}, **settings)
    results = []

    async def run(name):
        own = name, f"{name}.key", f"{name}.csv"
        party = partial(hushfit.party_async, ledger=f"{study}-{name}.ledger", quiet=True)
        results.append(await party(f"{study}.toml", *own))

    async def main():
        async with trio.open_nursery() as nursery:
            for name in names:
                nursery.start_soon(run, name)

    trio.run(main)
    briefing = hushfit.check(
        f"{study}.toml", names[0], f"{names[0]}.csv", key=f"{names[0]}.key", ledger="none"
    )
    return {"n": results[0].n, "rules": briefing.rules, "fingerprints": briefing.fingerprints}


def write_recordings():
    predicted, noise = np.random.default_rng(0).normal(size=(2, 12)).round(2)
    hushfit.score(predicted, predicted + noise, record="fast")
    few = predicted[:10], predicted[:10] + noise[:10]
    hushfit.score(*few, record="paillier", engine="paillier", key_bits=2048)
    for unneeded in "fast/alice.view", "paillier/bob.view":
        Path(unneeded).unlink()
    try:
        hushfit.fit(
            "y ~ x", tables(SITES), split="rows", rules={"party_rows": 500}, record="refused"
        )
    except hushfit.Refusal:
        hushfit.inspect("fast").export("fast.transcript.json", secrets=True, path="opening")


def main():
    target = Path(__file__).resolve().with_name("0.1.0")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_tables()
        write_models()
        models = sorted(Path().glob("*.json"))
        write_recordings()
        figures = {
            "models": {file.name: model_figures(file, "new.csv") for file in models},
            "studies": {name: write_study_and_ledgers(name, *s) for name, s in STUDIES.items()},
            "recordings": {
                name: recording_figures(name) for name in ("fast", "paillier", "refused")
            },
        }
        Path("figures.json").write_text(json.dumps(figures, allow_nan=False) + "\n")
        shutil.copytree(".", target, ignore=shutil.ignore_patterns("*.key"))


if __name__ == "__main__":
    main()
