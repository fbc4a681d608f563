"""Files that only their owner can open: by their mode, or on Windows by their access list."""

import os
import shlex
import sys
from pathlib import Path
from typing import BinaryIO


def create(path: Path, buffering: int = -1) -> BinaryIO:
    """A new file, which is its owner's alone from the first moment."""
    return open(path, "xb", buffering, opener=_open_new)


def make_folder(path: Path) -> None:
    """Unless it exists. Only the last step of the path is made private."""
    if not path.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _make_folder(path)
        except FileExistsError:
            if not path.is_dir():  # or else another run made it at the same moment
                raise


if sys.platform == "win32":
    import msvcrt
    from collections.abc import Iterator
    from contextlib import contextmanager

    import pywintypes
    import win32api
    import win32file
    import win32security as security

    # As with root, there is no keeping out the system or its administrators.
    _SYSTEM, _ADMINISTRATORS, _OWNER_RIGHTS = "S-1-5-18", "S-1-5-32-544", "S-1-3-4"

    def is_exposed(path: Path) -> bool:
        with _as_os_error(path):
            found = security.GetFileSecurity(str(path), security.DACL_SECURITY_INFORMATION)
        if (access := found.GetSecurityDescriptorDacl()) is None:
            return True
        entries = map(access.GetAce, range(access.GetAceCount()))
        allowed = {
            security.ConvertSidToStringSid(who)
            for (kind, _), *_, who in entries
            if kind == security.ACCESS_ALLOWED_ACE_TYPE
        }
        return not allowed <= {_user(), _SYSTEM, _ADMINISTRATORS, _OWNER_RIGHTS}

    def remedy(path: Path) -> str:
        own = f'icacls "{path}" /inheritance:r /grant:r *{_user()}:F'
        return f'icacls "{path}" /reset, and then {own}'

    def _open_new(path: str | os.PathLike[str], flags: int) -> int:
        access = win32file.GENERIC_WRITE, win32file.FILE_SHARE_READ, _for_the_user()
        with _as_os_error(path):
            handle = win32file.CreateFile(os.fspath(path), *access, win32file.CREATE_NEW, 0, None)
        return msvcrt.open_osfhandle(handle.Detach(), os.O_WRONLY | os.O_NOINHERIT)

    def _make_folder(path: Path) -> None:
        with _as_os_error(path):
            win32file.CreateDirectoryW(str(path), _for_the_user())

    def _for_the_user() -> "pywintypes.SECURITY_ATTRIBUTES":
        """Inherit nothing (P), and allow (A) all access (FA), also to what is inside (OICI)."""
        attributes = pywintypes.SECURITY_ATTRIBUTES()
        attributes.bInheritHandle = False
        attributes.SECURITY_DESCRIPTOR = (
            security.ConvertStringSecurityDescriptorToSecurityDescriptor(
                f"D:P(A;OICI;FA;;;{_user()})", security.SDDL_REVISION_1
            )
        )
        return attributes

    def _user() -> str:
        token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
        user, _ = security.GetTokenInformation(token, security.TokenUser)
        return str(security.ConvertSidToStringSid(user))

    @contextmanager
    def _as_os_error(path: str | os.PathLike[str]) -> Iterator[None]:
        try:
            yield
        except pywintypes.error as error:
            raise OSError(None, error.strerror, os.fspath(path), error.winerror) from None

else:

    def is_exposed(path: Path) -> bool:
        """Whether other users can open the file."""
        return bool(path.stat().st_mode & 0o077)

    def remedy(path: Path) -> str:
        """The command that makes a file its owner's alone."""
        return f"chmod 600 {shlex.quote(str(path))}"

    def _open_new(path: str | os.PathLike[str], flags: int) -> int:
        return os.open(path, flags, 0o600)

    def _make_folder(path: Path) -> None:
        path.mkdir(0o700)
