"""Time hidden and open matching, alone and as part of a score. Each time is the best of three.

python bench/matching.py [SMALLER:LARGER ...]
"""

import sys
import time

import numpy as np

import hushfit
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.link import link_rows
from hushfit.sim import run
from hushfit.wording import size

SIZES = "1000:1000", "100000:100000", "1000:100000"


def ids(first, count):
    numbers = first + np.random.default_rng(first).permutation(count)
    return [f"patient-{number:09}" for number in numbers]


def matching(tables, hide):
    inputs = {name: Records(np.ones(len(own), np.bool), own) for name, own in tables.items()}
    start = time.process_time()
    done = run(link_rows, inputs, hide, 10)
    return time.process_time() - start, done.cost


def score(tables, hide):
    random, parties = np.random.default_rng(0), {}
    for (name, own), spread in zip(tables.items(), (1, 2), strict=True):
        parties[name] = {"id": own, name: random.normal(0, spread, len(own))}
    start = time.process_time()
    result = hushfit.score(*tables, parties=parties, id="id", rules={"hide_matches": int(hide)})
    return time.process_time() - start, result.cost


def main(pairs):
    score({"alice": ids(0, 600), "bob": ids(0, 700)}, True)  # imports and caches
    print("| IDs | Work | Hidden: CPU | Traffic | Rounds | Open: CPU | Traffic | Rounds | Ratio |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|--:|")
    for pair in pairs:
        smaller, larger = map(int, pair.split(":"))
        tables = {"alice": ids(0, smaller), "bob": ids(smaller // 5, larger)}
        for work in matching, score:
            trials = [(work(tables, True), work(tables, False)) for _ in range(3)]
            runs = [min(each, key=lambda run: run[0]) for each in zip(*trials, strict=True)]
            cells = [f"{cpu:.2f} s | {size(cost.bytes)} | {cost.rounds}" for cpu, cost in runs]
            print(
                f"| {smaller:,} and {larger:,} | {work.__name__} | {' | '.join(cells)} "
                f"| {runs[0][0] / runs[1][0]:.1f} |"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or SIZES)
