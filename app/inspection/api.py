"""`hushfit.inspect`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hushfit.actors.errors import BadInput
from hushfit.files import write_whole
from hushfit.inspection import diagram, export
from hushfit.inspection.findings import gather
from hushfit.inspection.recorded import Filters, RecordedRun
from hushfit.inspection.sources import recordings_in
from hushfit.inspection.tree import grow
from hushfit.render.pages import check_page_path, render
from hushfit.sim import Run
from hushfit.wording import listing, size

if TYPE_CHECKING:
    from hushfit.sim.audit import Check

MOST_IN_PAGE = 100_000  # messages


def inspect(
    recording: "str | os.PathLike[str] | Run | Check",
    party: str | None = None,
    *,
    findings: Any = (),
) -> "Inspection":
    """Open a recording's folder, one party's file, or a `Run` made with `views=True`.

    `party` keeps to that party's view. `findings`, from the audit, are marked on their messages.
    A check of the audit opens as a run on the inputs at fault, with its findings marked.

    >>> seen = hushfit.inspect("recording")
    >>> print(seen.tree())
    >>> print(seen.messages(path="opening", receiver="bob"))
    """
    source: Any = recording
    if hasattr(source, "rerun"):
        source, findings = source.rerun(), source
    return Inspection(recordings_in(source, party), gather(findings))


class Inspection(RecordedRun):
    """A recorded run, which can also be written out as a diagram, as JSON or as a page."""

    def diagram(self, depth: int | None = None, **filters: Unpack[Filters]) -> str:
        """A Mermaid sequence diagram. It holds names, sizes and findings."""
        return diagram.mermaid(self.parties, self.messages(**filters), depth)

    def to_dict(self, *, secrets: bool = False, **filters: Unpack[Filters]) -> dict[str, Any]:
        """Ready for JSON. With `secrets`, it also holds the start of every value."""
        return export.as_dict(self, secrets, **filters)

    def export(
        self,
        file: str | os.PathLike[str],
        *,
        secrets: bool = False,
        depth: int | None = None,
        **filters: Unpack[Filters],
    ) -> None:
        """Write FILE.json, or a diagram to FILE.mmd.

        A file with secrets is its owner's alone. So is one with findings, which quote values.
        """
        target = Path(file).expanduser()
        if target.suffix.lower() == ".mmd":
            write_whole(target, self.diagram(depth, **filters), private=bool(self.findings))
        elif target.suffix.lower() == ".json":
            _check_replaceable(target)
            content = json.dumps(self.to_dict(secrets=secrets, **filters), allow_nan=False)
            write_whole(target, content + "\n", private=secrets or bool(self.findings))
        else:
            raise BadInput(f"cannot export to {target}: its name must end in .json or .mmd")

    def report(
        self, file: str | os.PathLike[str], *, secrets: bool = False, **filters: Unpack[Filters]
    ) -> None:
        """Write the explorer. A page with secrets or findings says so, and is its owner's alone."""
        target, messages = check_page_path(file), self.messages(**filters)
        if len(messages) > MOST_IN_PAGE:
            raise BadInput(
                f"a page holds up to {MOST_IN_PAGE:,} messages, and this would have "
                f"{len(messages):,}: narrow it with --path or --party"
            )
        root = grow(list(self.recordings.values()), self._messages, folded=True)
        page = render(
            Path(__file__).with_name("explorer.html"),
            ["elements.js", "paths.js", "keys.js", "explorer.js"],
            run=self.to_dict(secrets=secrets, **filters),
            recorded=listing(list(self.recordings)),
            narrowed=[f"{key} {value}" for key, value in filters.items() if value is not None],
            figures={
                "Messages": f"{root.messages:,}",
                "Traffic": size(root.bytes),
                "Rounds": f"{root.rounds:,}",
                "Time": f"{root.seconds:,.2f} s",
            },
        )
        write_whole(target, page, private=secrets or bool(self.findings))


def _check_replaceable(target: Path) -> None:
    """A saved model is JSON too, and a slip must not cost it."""
    if target.is_file() and os.access(target, os.R_OK):
        with target.open("rb") as file:
            start = file.read(64)
        if start and export.FORMAT.encode() not in start:
            raise BadInput(f"{target} is already there and is not an export: choose another name")
