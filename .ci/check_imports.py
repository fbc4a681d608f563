"""Fail if an import points up a layer, or if files of app/ import each other in a circle.

Imports inside functions count, and so do those made only for type checking.
"""

import ast
import graphlib
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["actors", "protocols", "sim", "app"]  # lowest first
APART = [("app/results", "app/render")]  # the first must not reach the second, even indirectly
ROOT = Path(__file__).parent.parent

Graph = dict[Path, set[Path]]


def imported_names(path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):  # ruff bans relative imports
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def file_of(name: str) -> Path | None:
    """The innermost of our files that a dotted name lies in."""
    package, *steps = name.split(".")
    if package != "hushfit":
        return None
    path = Path(*steps) if steps and steps[0] in LAYERS else Path("app", *steps)
    files = (f for p in (path, *path.parents[:-1]) for f in (f"{p}.py", p / "__init__.py"))
    return next(Path(file) for file in files if (ROOT / file).exists())


def upward(graph: Graph) -> Iterator[str]:
    for file, imports in graph.items():
        for other in sorted(imports):
            if LAYERS.index(other.parts[0]) > LAYERS.index(file.parts[0]):
                yield f"{file} must not import {other}, which is in a higher layer"


def circular(graph: Graph) -> Iterator[str]:
    within = {file: imports - {file} for file, imports in graph.items() if file.parts[0] == "app"}
    try:
        graphlib.TopologicalSorter(within).prepare()
    except graphlib.CycleError as error:
        yield "these import each other: " + " -> ".join(map(str, reversed(error.args[1])))


def not_apart(graph: Graph) -> Iterator[str]:
    for lower, higher in APART:
        waiting = [file for file in graph if file.is_relative_to(lower)]
        seen = set(waiting)
        for file in waiting:
            for other in sorted(graph[file] - seen):
                seen.add(other)
                if other.is_relative_to(higher):
                    yield f"{lower} must not depend on {higher}, but {file} imports {other}"
                else:
                    waiting.append(other)


files = [path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]
graph = {file: set(filter(None, map(file_of, imported_names(file)))) for file in sorted(files)}
faults = [*upward(graph), *circular(graph), *not_apart(graph)]
print("\n".join(faults) or "All imports point down.")
sys.exit(bool(faults))
