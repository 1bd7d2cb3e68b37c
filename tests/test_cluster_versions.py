"""A Dask scheduler or worker whose packages are not ours gives one clear error."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from loomlog import __version__
from support.machine import loomlog

distributed = pytest.importorskip("distributed")

LACKING = "sys.modules['loomlog'] = None"
FAULTS = {
    LACKING: "lacks `loomlog`",
    "import loomlog; loomlog.__version__ = '0.1.0'": f"has `loomlog` 0.1.0, but this machine has {__version__}",
    "import distributed; distributed.__version__ = '2020.1.0'": "has `distributed` 2020.1.0",
}
LOCAL = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def start():
    def started(role, fault, *arguments):
        program = f"import sys; {fault}; from distributed.cli.dask_{role} import main; main()"
        process = stack.enter_context(subprocess.Popen([sys.executable, "-c", program, *LOCAL, *map(str, arguments)]))
        stack.callback(process.kill)

    with ExitStack() as stack:
        yield started


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "k.s").write_text("s_endpgm\n")
    return tmp_path / "k.s"


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("the cluster did not get there")


def address_of_scheduler(start, fault, folder):
    described = folder / "scheduler.json"
    start("scheduler", fault, "--port", 0, "--scheduler-file", described)
    wait_for(lambda: described.exists() and described.read_text().rstrip().endswith("}"))
    return json.loads(described.read_text())["address"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_scheduler(start, kernel, fault):
    address = address_of_scheduler(start, fault, kernel.parent)
    said = loomlog("report", kernel, "--scheduler", address, status=1).stderr
    assert said.startswith(f"error[cluster]: the Dask scheduler at {address} {FAULTS[fault]}")


@pytest.mark.parametrize(("fault", "is_late"), [*((fault, False) for fault in FAULTS), (LACKING, True)])
def test_a_worker(start, kernel, fault, is_late):
    address = address_of_scheduler(start, "pass", kernel.parent)
    command = [sys.executable, "-m", "loomlog", "report", kernel, "--scheduler", address]
    with distributed.Client(address, set_as_default=False) as client, ThreadPoolExecutor() as threads:
        if not is_late:
            start("worker", fault, address, "--no-nanny")
            client.wait_for_workers(1)
        running = threads.submit(subprocess.run, command, capture_output=True, text=True, timeout=120)
        if is_late:
            wait_for(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
            start("worker", fault, address, "--no-nanny")
        done = running.result()
    first, advice = done.stderr.strip().splitlines()
    assert done.returncode == 1 and first.startswith("error[cluster]: the Dask worker at") and FAULTS[fault] in first
    assert f"loomlog[cluster]=={__version__}" in advice


def test_a_port_that_never_answers(kernel, monkeypatch):
    monkeypatch.setattr("loomlog.batch.cluster._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        said = loomlog("report", kernel, "--scheduler", f"127.0.0.1:{server.getsockname()[1]}", status=1).stderr
    assert said.startswith("error[cluster]: cannot reach a Dask scheduler")
