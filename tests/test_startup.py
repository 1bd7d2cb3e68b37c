"""What makes a command's own process start and end quickly must change nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import PROJECT

# Its last line of output has the number of texts that Python compiled once `main` had prepared the process.
COUNTING = """if True:
    import atexit, sys
    from loomlog.cli import main
    texts = []
    sys.addaudithook(lambda event, given: event == "compile" and b"\\n" in given[0] and texts.append(given[1]))
    atexit.register(lambda: print(len(texts)))
    main()"""
MAIN = "from loomlog.cli import main; main()"
PREPARED = "from loomlog import startup; startup.prepare('test')\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROJECT / "examples/smooth.mlir", "smooth.mlir")


def python(script, *arguments, status=0, **environment):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stdout


def test_a_second_start_compiles_nothing_and_a_damaged_entry_only_costs_time():
    def start():
        *text, count = python(COUNTING, "fmt", "smooth.mlir", LOOMLOG_CACHE="cache").splitlines()
        return text, int(count)

    text, count = start()
    assert count > 50
    assert start() == (text, 0)
    (entry,) = Path("cache").iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"__init__", b"__tini__"))
    again, count = start()
    assert again == text and count > 50


def test_a_module_without_a_pyc_file_is_compiled_again_only_when_its_text_changes():
    script = PREPARED + (
        "import sys; sys.dont_write_bytecode = True; sys.path.insert(0, '.')\n"
        "sys.addaudithook(lambda event, given: event == 'compile' and 'own.py' in given[1] and print('compiled'))\n"
        "import own"
    )
    seen = []
    for number in (1, 1, 2, 2):
        Path("own.py").write_text(f"print({number})")
        os.utime("own.py", (0, 0))
        seen.append(python(script, LOOMLOG_CACHE="cache").split())
    assert seen == [["compiled", "1"], ["1"], ["compiled", "2"], ["2"]]
    assert not [*Path().rglob("*.pyc")]


def test_dataclasses_that_share_their_code_keep_their_own_values():
    script = (
        PREPARED
        + """if True:
        import dataclasses
        for default in (1, 2):
            @dataclasses.dataclass(frozen=True, order=True)
            class Pair:
                first: int
                second: int = default
            print(Pair(0), Pair(0) < Pair(0, 2), len({Pair(0), Pair(0)}))
    """
    )
    expected = "Pair(first=0, second=1) True 1\nPair(first=0, second=2) False 1\n"
    assert [python(script, LOOMLOG_CACHE="cache") for _ in range(2)] == [expected] * 2


def test_xdsl_is_adjusted_only_where_that_is_asked_for_and_answers_alike():
    script = """if True:
        from xdsl.dialects.func import ReturnOp
        from xdsl.ir import Attribute, Block, Operation, SSAValue
        import dataclasses, loomlog.api, loomlog.pipeline
        from loomlog.frontend.mlir.extensions import new_context
        new_context().loaded_ops
        classes = [Attribute, Block, Operation, SSAValue]
        for each in classes:
            classes += [below for below in each.__subclasses__() if below not in classes]
        print(type(ReturnOp).__module__, hasattr(dataclasses, "exec"))
        bases = [each for each in classes if len(each.__subclasses__()) > 3]
        print(sorted((each.__name__, sum(issubclass(other, each) for other in classes)) for each in bases))
    """
    (plain, expected), (adjusted, found) = (python(start + script).splitlines() for start in ("", PREPARED))
    assert (plain, adjusted) == ("abc False", "loomlog.startup.xdsl_classes True")
    assert found == expected


def test_the_api_lowers_as_the_command_does():
    api = python("import loomlog; print(loomlog.load('smooth.mlir').lower(), end='')")
    assert "dataflow.graph" in api and api == python(MAIN, "lower", "smooth.mlir")


def test_a_small_build_imports_nothing_that_it_does_not_use():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n" + MAIN
    python(script, "build", "smooth.mlir", "-o", "out")
    loaded = python(script, "build", "smooth.mlir", "-o", "out").split()
    ours = ["backend.graph_optimizer", "backend.llvm_optimizer", "backend.simulator", "batch", "datalog.codegen"]
    ours += ["datalog.parser", "frontend.assembly", "frontend.llvm.reader", "frontend.mlir.llvm", "questions"]
    others = ["hashlib", "llvmlite.binding", "networkx", "numpy", "rich", "xdsl.dialects.arith", "yaml"]
    assert "loomlog.backend.codegen.linker" in loaded
    assert {*(f"loomlog.{name}" for name in ours), *others}.intersection(loaded) == set()


def test_a_question_that_is_new_needs_no_llvm():
    script = "import atexit, sys; atexit.register(lambda: print('llvmlite.binding' in sys.modules))\n" + MAIN
    for kind in ("read", "write"):
        printed = python(script, "query", "smooth.mlir", f'effect(Op, "{kind}")')
    assert "store" in printed and printed.endswith("False\n")


def test_threads_and_exit_functions_finish_and_the_status_is_kept():
    script = """if True:
        import atexit, threading
        atexit.register(print, "exit function")
        threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
        from loomlog.cli import main
        main()"""
    assert python(script, "fmt", "--no-such-flag", status=2) == "thread\nexit function\n"


def test_what_a_functor_leaves_in_a_buffer_of_c_is_written():
    Path("p.dl").write_text(".functor f(number): number\n.decl r(n: number)\n.output r\nr(@f(1)).")
    Path("f.py").write_text("import ctypes\ndef f(n):\n    return ctypes.CDLL(None).puts(b'called')\n")
    printed = python(MAIN, "datalog", "p.dl", "--functors=f.py", PYTHONUNBUFFERED="")
    assert printed == "called\n"
