"""The cache holds code, so it is used only where no other user can change it."""

import grp
import os
import pickle
import pwd
import shutil
import stat
import warnings
from pathlib import Path

import pytest

from loomlog.datalog.machine import cache, library, pruning
from support.asking import loomlog
from support.processes import finished


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It has one entry, which says "planted"."""
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path / "parent/cache"))
    cache.store(library.digest("key"), pickle.dumps("planted"))
    return tmp_path / "parent/cache"


def used():
    """What two look-ups give, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = {library.cached("key", lambda: "compiled") for _ in range(2)}
    return *found, [str(each.message) for each in caught]


def chosen(folder, part):
    return {"entry": next(folder.iterdir()), "folder": folder, "parent": folder.parent}[part]


@pytest.mark.parametrize("mask", [0o022, 0o002, 0])
def test_what_it_makes_is_private_under_any_umask(tmp_path, monkeypatch, mask):
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path / "a/b/cache"))
    before = os.umask(mask)
    try:
        library.cached("key", lambda: "first")
    finally:
        os.umask(before)
    assert used() == ("first", [])
    assert sorted(stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")) == [0o600, 0o700, 0o700, 0o700]


@pytest.mark.parametrize(
    ("part", "mode"),
    [("entry", 0o620), ("entry", 0o602), ("folder", 0o770), ("folder", 0o707), ("folder", 0o1777), ("parent", 0o777)],
)
def test_what_others_may_write_is_ignored(folder, part, mode):
    path, before = chosen(folder, part), chosen(folder, "entry").read_bytes()
    path.chmod(mode)
    found, (warning,) = used()
    assert found == "compiled" and f"other users may write to {path}" in warning
    assert (chosen(folder, "entry").read_bytes() == before) == (part != "entry")


@pytest.mark.parametrize(("part", "mode"), [("entry", 0o644), ("folder", 0o755), ("parent", 0o1777)])
def test_what_others_cannot_replace_is_used(folder, part, mode):
    chosen(folder, part).chmod(mode)
    assert used() == ("planted", [])


@pytest.mark.parametrize(("members", "found"), [([], "planted"), (["guest"], "compiled")])
def test_a_parent_that_the_users_own_group_may_write(folder, monkeypatch, members, found):
    group = folder.parent.stat().st_gid
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: pwd.struct_passwd(("me", "", uid, group, "", "", "")))
    monkeypatch.setattr(grp, "getgrgid", lambda gid: grp.struct_group(("me", "", gid, members)))
    folder.parent.chmod(0o775)
    assert used()[0] == found


@pytest.mark.parametrize("part", ["entry", "folder", "parent"])
def test_what_another_user_owns_is_ignored(folder, monkeypatch, part):
    if os.geteuid() == 0:
        os.chown(chosen(folder, part), 12345, -1)
    else:  # only root can give a file away
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    found, (warning,) = used()
    assert found == "compiled" and "another user owns" in warning


@pytest.mark.parametrize("make", [lambda entry: entry.symlink_to("../moved"), os.mkfifo], ids=["link", "pipe"])
def test_an_entry_that_is_no_plain_file_is_replaced(folder, make):
    entry = chosen(folder, "entry")
    before = entry.rename(folder.parent / "moved").read_bytes()
    make(entry)
    found, (warning,) = used()
    assert found == "compiled" and "not a plain file" in warning
    assert stat.S_ISREG(entry.lstat().st_mode) and (folder.parent / "moved").read_bytes() == before


def test_an_entry_that_is_swapped_as_it_is_opened(folder, monkeypatch):
    entry, real_open = chosen(folder, "entry"), os.open

    def swapping(name, *arguments, **options):
        if name == entry.name:
            entry.chmod(0o666)
        return real_open(name, *arguments, **options)

    monkeypatch.setattr(os, "open", swapping)
    assert used()[0] == "compiled"


def test_a_link_to_the_folder_is_followed_unless_others_can_replace_it(folder, tmp_path, monkeypatch):
    (tmp_path / "links").mkdir(0o755)
    (tmp_path / "links/cache").symlink_to("../parent/cache")
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path / "links/cache"))
    assert used() == ("planted", [])
    (tmp_path / "links").chmod(0o777)
    assert used()[0] == "compiled"
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path / "loop"))
    assert used() == ("compiled", [])


def test_a_command_warns_once_however_many_processes_it_has(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(f"{name}.s").write_text(f"{name}:\ns_endpgm\n")
    expected = loomlog("report a.s b.s").stdout
    shutil.copytree(os.environ["LOOMLOG_CACHE"], "cache")
    Path("cache").chmod(0o777)
    done = finished("report a.s b.s -j 2", env=os.environ | {"LOOMLOG_CACHE": "cache"})
    assert (done.returncode, done.stdout, done.stderr.count("warning[cache]")) == (0, expected, 1)


@pytest.mark.parametrize(("limit", "most"), [("MOST_ENTRIES", 3), ("MOST_BYTES", 3 * 116)])
def test_the_entries_used_longest_ago_are_deleted(tmp_path, monkeypatch, limit, most):
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path))
    monkeypatch.setattr(pruning, limit, most)
    (tmp_path / "notes.code").write_text("not an entry")
    keys = [f"{number:032x}" for number in range(9)]
    for age, key in enumerate(keys):
        cache.store(key, bytes(100))
        os.utime(tmp_path / f"{key}.code", (age, age))
    assert sorted(path.stem for path in tmp_path.iterdir()) == [*keys[-4:], "notes"]
