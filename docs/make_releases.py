"""Write docs/releases.md from the protocols' own lists.

python docs/make_releases.py
"""

from pathlib import Path

from hushfit.actors.composed import Composed
from hushfit.protocols.linkage.link import link_releases
from hushfit.protocols.scoring.repeats import STOPS, TURN
from hushfit.scoring.job import DOMINANCE, OFFERS
from hushfit.sim import catalog

HEAD = """# Releases

Every value that an analysis can open, by its name in a [transcript](transcripts.md).
A *setting* holds no data. A *verdict* says whether a rule holds, or gives what the rules need to
know. All else is a *statistic*, and waits for the verdicts that protect it.
`docs/make_releases.py` writes this page.
"""

LINKING = [r for by_id in (True, False) for h in (True, False) for r in link_releases(by_id, h)]
BEFORE = {"score": [OFFERS, STOPS, TURN, DOMINANCE, *LINKING]}
"""What a job opens before it calls its protocol."""


def page() -> str:
    protocols = {entry.protocol.name: entry.protocol for entry in catalog.entries()}
    lines = [HEAD]
    for name, protocol in sorted(protocols.items()):
        # The catalog's own only string together the steps of a job.
        if isinstance(protocol, Composed) and ".catalog." not in protocol.body.__module__:
            lines += [
                f"## `{name}`",
                "",
                "| Release | Kind | What is learned | After |",
                "|---|---|---|---|",
            ]
            for each in dict.fromkeys([*BEFORE.get(name, ()), *protocol.releases]):
                after = ", ".join(f"`{verdict.name}`" for verdict in each.after)
                lines.append(f"| `{each.name}` | {each.kind} | {each.words} | {after} |")
            lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("releases.md").write_text(page(), "utf-8")
