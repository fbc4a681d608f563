"""`hushfit.keygen`."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from hushfit.actors.net.tls.identity import Certificate, new_identity
from hushfit.files import PathName, write_whole
from hushfit.jobs import check_name


class Keys(NamedTuple):
    key: Path
    certificate: Path
    fingerprint: str


def keygen(name: str, folder: PathName = ".") -> Keys:
    """Write NAME.key, which only its owner can read, and NAME.crt. Neither may exist yet."""
    check_name(name)
    key, certificate = (Path(folder).expanduser() / f"{name}.{end}" for end in ("key", "crt"))
    secret, public = new_identity(name)
    with ExitStack() as undo:
        write_whole(key, secret, private=True, overwrite=False)
        undo.callback(key.unlink)
        write_whole(certificate, public, overwrite=False)
        undo.pop_all()
    return Keys(key, certificate, Certificate.load(certificate).fingerprint)
