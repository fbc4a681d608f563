"""Every benchmark behind docs/performance.md, or the named ones: python bench [NAME ...]"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "features",
    "score",
    "rows",
    "families",
    "scaling",
    "help_pages",
    "series",
    "table_one",
    "smooths",
    "columns",
    "far_rows",
    "strata",
    "panels",
    "matching",
    "tls",
    "paillier",
    "calibration",
    "verdicts",
    "summaries",
    "forecast",
)

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
