"""Writing files, so that none is lost and no file is left half written."""

import os
import secrets
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hushfit.actors import owner_only
from hushfit.actors.errors import BadInput

PathName = str | os.PathLike[str]


def check_writable(path: PathName) -> Path:
    """Call it before long work, so that a mistyped path costs nothing."""
    target = Path(path).expanduser()
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
        if not target.is_dir():
            return target
        reason = "it is a folder"
    except OSError as error:
        reason = str(error.strerror)
    raise BadInput(
        f"cannot write {target}: {reason}. Give a file in a folder that you can write to"
    )


def write_whole(
    path: Path, content: str | bytes, *, private: bool = False, overwrite: bool = True
) -> None:
    """Write a file whole or not at all. A private one is its owner's from the first moment."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    draft = path.parent / f".hushfit-{secrets.token_hex(8)}.part" if overwrite else path
    try:
        with ExitStack() as undo:
            with owner_only.create(draft) if private else draft.open("xb") as file:
                undo.callback(draft.unlink, missing_ok=True)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # a network drive may not say sooner that it is full
            if overwrite:
                draft.replace(path)
            undo.pop_all()
    except FileExistsError:
        raise BadInput(f"{path} exists already, and is never overwritten") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
