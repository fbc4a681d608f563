"""The score beside SecretFlow SPU, and its scaling up to a million rows.

    python bench/score.py [spu] [scaling]

`spu` needs SPU_PYTHON, an interpreter with spu installed, as `spu_runner.py` describes.
Both sides get the same rows in file order, and both times include key set-up but not imports.
`scaling` redraws docs/scaling.png.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from hushfit.protocols.statistics.residual_graph import count_edges
from hushfit.wording import size

ROOT = Path(__file__).parent.parent
HUSHFIT = sys.executable, "-c", "from hushfit.cli import main; main()"
SPU_SETTINGS = "Softspoken", "Ferret"
SIZES = 100, 392, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000


def duration(seconds):
    return f"{seconds:.3g} s"


def write_rows(folder, n):
    """Values with 12 binary places, which SPU's fixed point holds exactly."""
    rng = np.random.default_rng()
    f = np.rint(rng.normal(0, 3, n) * 4096) / 4096
    y = f + np.rint(rng.normal(0, 1, n) * 4096) / 4096
    path = Path(folder, f"{n}.csv")
    np.savetxt(path, np.c_[f, y], "%.12f", ",", header="f,y", comments="")
    return path, count_edges(y - f)


def measured(command):
    """The JSON that a process prints, with its peak memory."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return json.loads(output.splitlines()[-1]) | {"memory": usage.ru_maxrss * 1024}


def ours(path, *options):
    command = [*HUSHFIT, "score", "--json", "--order-by", "rows"]
    command += [f"--party=alice={path}", f"--party=bob={path}", "--predicted=f", "--observed=y"]
    result = measured([*command, *options])
    return result | result["cost"]


def theirs(path, setting):
    script = Path(__file__).with_name("spu_score.py")
    return measured([os.environ["SPU_PYTHON"], script, path, f"--ot=YACL_{setting}"])


def median(runs):
    middle = statistics.median_low(run["seconds"] for run in runs)
    return next(run for run in runs if run["seconds"] == middle)


def beside_spu(folder):
    print("| Rows | Tool | Time | Traffic | Memory | Edges |\n|--:|---|--:|--:|--:|--:|")
    for n, repeats in (392, 9), (10_000, 1):
        path, _ = write_rows(folder, n)
        runs = {"hushfit": [], **{f"SPU, {setting}": [] for setting in SPU_SETTINGS}}
        for _ in range(repeats):
            runs["hushfit"].append(ours(path))
            for setting in SPU_SETTINGS:
                runs[f"SPU, {setting}"].append(theirs(path, setting))
        results = {tool: median(each) for tool, each in runs.items()}
        for tool, r in results.items():
            figures = duration(r["seconds"]), size(r["bytes"]), size(r["memory"]), r["edges"]
            print(f"| {n:,} | {tool} | " + " | ".join(map(str, figures)) + " |")
        own, *peers = results.values()
        best = min(peers, key=lambda peer: peer["seconds"])
        speed, traffic = best["seconds"] / own["seconds"], own["bytes"] / best["bytes"]
        print(f"| | Against SPU's faster setting | {speed:.1f}x faster | {traffic:.2f}x | | |")


def scaling(folder):
    print("| Rows | Time | For each row | Traffic | Rounds | Memory | On `wan` |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    results = []
    for n in SIZES:
        path, edges = write_rows(folder, n)
        r = median([ours(path) for _ in range(3 if n <= 100_000 else 1)])
        # Circles within 1e-5 of touching may fall either way.
        assert abs(r["edges"] - edges) <= 1 + n // 50_000, (r["edges"], edges)
        wan = duration(ours(path, "--network=wan")["network_seconds"]) if n <= 100_000 else ""
        print(
            f"| {n:,} | {duration(r['seconds'])} | {r['seconds'] / n * 1e6:.0f} µs "
            f"| {size(r['bytes'])} | {r['rounds']} | {size(r['memory'])} | {wan} |",
            flush=True,
        )
        results.append(r)
    plot(results)


def plot(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = ("seconds", 1, "Seconds"), ("bytes", 1e6, "Megabytes")
    for axes, (key, unit, label) in zip(figure.subplots(1, 2), panels, strict=True):
        values = [result[key] / unit for result in results]
        axes.loglog(SIZES, values, "o-", label="hushfit score")
        linear = [values[-1] * n / SIZES[-1] for n in SIZES]
        axes.loglog(SIZES, linear, ":", color="grey", label="In proportion to the rows")
        axes.set(xlabel="Rows", ylabel=label)
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/scaling.png", dpi=100)


if __name__ == "__main__":
    parts = {"spu": beside_spu, "scaling": scaling}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](scratch)
