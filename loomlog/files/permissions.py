"""Gives a draft the owner, group, mode and access list of the file that it replaces."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

_ACCESS_LIST = "system.posix_acl_access"
_LABELS = ("user.", "security.selinux")  # capabilities and signatures are about the old contents


def copy_permissions(original: Path, old: os.stat_result, draft: int) -> None:
    """The draft starts as its owner's alone, and no step opens it to anyone whom the original keeps out."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(draft, owner, group)
    new, mode, names = os.fstat(draft), stat.S_IMODE(old.st_mode), _attributes(original)
    for name in names:
        if name.startswith(_LABELS):
            with suppress(OSError):
                os.setxattr(draft, name, os.getxattr(original, name))
    if _ACCESS_LIST in _attributes(draft):  # the folder's default, which `chmod` would put in force
        os.removexattr(draft, _ACCESS_LIST)
    if new.st_uid != old.st_uid:
        mode &= ~stat.S_ISUID
    if new.st_gid != old.st_gid:  # users move between "group" and "other", so each gets only what both had
        common = 0 if _ACCESS_LIST in names else mode >> 3 & mode & stat.S_IRWXO
        mode = mode & (stat.S_ISUID | stat.S_IRWXU) | common << 3 | common
    elif _ACCESS_LIST in names:
        os.setxattr(draft, _ACCESS_LIST, os.getxattr(original, _ACCESS_LIST))
    os.fchmod(draft, mode)


def _attributes(file: Path | int) -> list[str]:
    try:
        return os.listxattr(file)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENOSYS):
            raise
    return []
