"""A page is NAME.html, which extends base.html, with NAME.css and the scripts that it names.

The content security policy allows exactly that style sheet and that script, and `data:` images.
So a page can fetch nothing, and a `style=` attribute or an inline handler has no effect.
"""

import base64
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from hushfit.actors.errors import BadInput
from hushfit.files import check_writable

HERE = Path(__file__).parent


def render(template: Path, scripts: Sequence[str] = (), **context: object) -> str:
    import jinja2
    from markupsafe import Markup

    style = _text(HERE / "base.css") + _text(template.with_suffix(".css"))
    script = "".join(template.with_name(name).read_text("utf-8") for name in scripts)
    policy = [
        "default-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "img-src data:",
        f"style-src {_hash(style)}",
        *([f"script-src {_hash(script)}"] if script else []),
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, HERE]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template.name).render(
        context, policy="; ".join(policy), style=Markup(style), script=Markup(script)
    )


def check_page_path(path: str | os.PathLike[str]) -> Path:
    """Call it before long work. The suffix keeps a slip from replacing a table or a recording."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"cannot write a page to {target}: its name must end in .html")
    return check_writable(target)


def _text(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
