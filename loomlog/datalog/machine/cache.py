"""Compiled programs on disk. A missing, damaged or unwritable entry only costs time.

A `section` is a folder within the cache, for entries of another kind. Its user keeps it small, with `shrink`.
An entry is unpickled and run, so nothing is used that another user could have put there.
The bytecode of other modules may come from here, so reading an entry imports next to none.
"""

import errno
import os
import stat
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_hash
from pathlib import Path
from typing import TYPE_CHECKING

from loomlog.user_folders import user_folder

if TYPE_CHECKING:
    from loomlog.diagnostics import Diagnostic

_HEADER_BYTES = 16
_MOST_LINKS = 40

_warned: set[Path] = set()


def _warn_in_python(warning: "Diagnostic") -> None:
    warnings.warn(f"{warning.message}; {warning.help}", RuntimeWarning, stacklevel=1)


show_warning: Callable[["Diagnostic"], None] = _warn_in_python  # the commands have their own way


class _Untrusted(Exception):
    """Says what another user can change."""


def checksum(data: bytes) -> bytes:
    """By the hash that Python uses for its own cache. Loading hashlib would add a sixth to a small run's memory."""
    return source_hash(data) + source_hash(data + b"\0")


def _folder() -> Path:
    return Path(os.environ.get("LOOMLOG_CACHE") or user_folder("XDG_CACHE_HOME", "~/.cache"))


def warn_once(warning: "Diagnostic") -> None:
    if (folder := _folder()) not in _warned:
        _warned.add(folder)
        show_warning(warning)


def fetch(key: str, section: str = "", *, warns: bool = True) -> bytes | None:
    with suppress(OSError):
        try:
            header, code = _read(f"{key}.code", section)
        except _Untrusted as cause:
            if warns:
                _warn_of(cause)
            return None
        if header == _header(key, code):
            return code
    return None


def _warn_of(cause: _Untrusted) -> None:
    from loomlog.diagnostics import Diagnostic

    advice = "if it is yours, use `chmod go-w`; or set `LOOMLOG_CACHE` to a folder that only you can change"
    warn_once(Diagnostic("warning", "cache", f"ignoring code in the cache, since {cause}", help=advice))


def _header(key: str, code: bytes) -> bytes:
    """It tells a damaged entry, and one under another's name."""
    return source_hash(key.encode()) + source_hash(code)


def _read(name: str, section: str) -> tuple[bytes, bytes]:
    with _opened_folder(section) as folder:
        path = _folder() / section / name
        _require_private(os.stat(name, dir_fd=folder, follow_symlinks=False), path)  # also if it cannot be opened
        with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb", 0) as file:
            _require_private(os.fstat(file.fileno()), path)
            return file.read(_HEADER_BYTES), file.read()


def store(key: str, code: bytes, section: str = "") -> None:
    """It takes the place of whatever has its name, and follows no link."""
    from loomlog.datalog.machine.pruning import prune
    from loomlog.files import draft_name

    with suppress(OSError, _Untrusted), _opened_folder(section) as folder:
        if not section:
            prune(folder, key)
        draft = draft_name()
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                file.write(_header(key, code) + code)
            os.replace(draft, f"{key}.code", src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise


def shrink(section: str, most_entries: int, most_bytes: int) -> None:
    from loomlog.datalog.machine.pruning import delete_oldest

    with suppress(OSError, _Untrusted), _opened_folder(section) as folder:
        delete_oldest(folder, most_entries, most_bytes)


@contextmanager
def _opened_folder(section: str) -> Iterator[int]:
    path = _reached(_folder() / section)
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        _require_private(os.fstat(folder), path)
        yield folder
    finally:
        os.close(folder)


def _require_private(status: os.stat_result, path: Path) -> None:
    if status.st_uid != os.geteuid():
        raise _Untrusted(f"another user owns {path}")
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise _Untrusted(f"{path} is not a plain file")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise _Untrusted(f"other users may write to {path}")


def _reached(folder: Path) -> Path:
    """Its real path, made if need be. Whoever can replace a step of the way could lead it to any folder of ours."""
    here, links = Path("/"), 0
    status = here.stat()
    owners = {os.geteuid(), 0, status.st_uid}  # in a user namespace, root has another number
    steps = [*reversed(folder.absolute().parts)]
    while steps:
        if not stat.S_ISDIR(status.st_mode):
            raise NotADirectoryError
        if not status.st_mode & stat.S_ISVTX and _is_shared(status, here):
            raise _Untrusted(f"other users may write to {here}, on the way to {folder}")
        path = here / steps.pop()
        if not os.path.lexists(path):
            path.mkdir(0o700, exist_ok=True)
        if (found := path.lstat()).st_uid not in owners:
            raise _Untrusted(f"another user owns {path}" + f", on the way to {folder}" * (path != folder))
        if not stat.S_ISLNK(found.st_mode):
            here, status = Path(os.path.normpath(path)), found
        elif (links := links + 1) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        else:
            steps += reversed(path.readlink().parts)
    return here


def _is_shared(status: os.stat_result, path: Path) -> bool:
    """Systems that give each user a group of their own let that group write, as with a umask of 002."""
    if status.st_mode & stat.S_IWOTH or not status.st_mode & stat.S_IWGRP:
        return bool(status.st_mode & stat.S_IWOTH)
    import grp
    import pwd

    with suppress(OSError):
        if "system.posix_acl_access" in os.listxattr(path):  # then the group's bits stand for anyone that it names
            return True
    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(status.st_gid)
    except KeyError:
        return True
    return (group.gr_gid, group.gr_name) != (user.pw_gid, user.pw_name) or bool({*group.gr_mem} - {user.pw_name})
