"""CI's check of imports catches each kind of fault."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / ".ci" / "check_imports.py"


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"sim/a.py": "from hushfit import b", "app/b.py": ""}, "in a higher layer"),
        (
            {"app/a.py": "def f():\n    from hushfit.b import g", "app/b.py": "import hushfit.a"},
            "import each other",
        ),
        (
            {
                "app/results/a.py": "import hushfit.b",
                "app/b.py": "import hushfit.render.c",
                "app/render/c.py": "",
            },
            "app/results must not depend on app/render",
        ),
    ],
)
def test_a_bad_import_fails(tmp_path, files, complaint):
    for name, text in {**files, ".ci/run": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    script = shutil.copy(SCRIPT, tmp_path / ".ci")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1 and complaint in done.stdout
