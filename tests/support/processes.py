"""The command as a process of its own, for what only a process has: limits, signals, a terminal and children."""

import ctypes
import os
import pty
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

COMMAND = [sys.executable, "-B", "-m", "loomlog"]  # under a limit on file sizes, Python would cut its own cache short
_DROP_CAPABILITY, _OVERRIDES = 24, (1, 2)  # PR_CAPBSET_DROP; CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH


def started(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen([*COMMAND, *shlex.split(line)], **options)


def finished(line, **options):
    with started(line, **options) as process:
        out, errors = process.communicate(timeout=120)
    return subprocess.CompletedProcess(line, process.returncode, out, errors)


def obey_permissions():
    """As a `preexec_fn`: root's child is then held to a file's mode, as any user is."""
    for capability in _OVERRIDES if os.geteuid() == 0 else ():
        assert ctypes.CDLL(None).prctl(_DROP_CAPABILITY, capability, 0, 0, 0) == 0


def on_terminal(line):
    """All that it shows, without colours of its own."""
    ours, theirs = pty.openpty()
    shown = b""
    with started(line, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "dumb"}):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    return shown.decode().replace("\r\n", "\n")


def in_session(leader):
    """The command line of each live process in the session that `leader` started."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, _, _, session, *_ = (folder / "stat").read_text().rpartition(")")[2].split()
            if int(session) == leader and state != "Z":
                found[int(folder.name)] = (folder / "cmdline").read_text()
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
