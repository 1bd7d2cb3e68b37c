"""Short ways to read, rewrite and build LLVM IR, and to count its accesses without loomlog's own reader."""

import re

import llvmlite.binding as llvm
import networkx as nx

from loomlog.backend.analysis import Rules
from loomlog.inputs import Input, Settings
from support.needs import SHARED

RULES = Rules()
GLOBAL, DESCRIPTOR = "ptr addrspace(1)", "ptr addrspace(8)"
_ACCESS = re.compile(r"^\s*(?:%\S+ = )?(?:(load|store) |.*\.buffer\.(load|store)\.(?!lds|format))")


def given(text, name="test.ll", rules=RULES, **settings):
    return Input(name, Settings(rules, **settings), text if isinstance(text, bytes) else text.encode())


def opt(text, **settings):
    return given(text, **settings).llvm.rewritten_text()


def remarks(text, **settings):
    unit = given(text, **settings).llvm
    unit.rewritten_text()
    return unit.remarks


def corpus_names(folder):
    """With no corpus there is one case, so that it is reported as skipped."""
    return sorted(path.stem for path in (SHARED / "corpus" / folder).glob("*.ll")) or ["absent"]


def counts(text, name=None):
    """Stores, loads, stores in a cycle, and loads in a cycle."""
    found = [0, 0, 0, 0]
    for function in llvm.parse_assembly(text).functions:
        if name not in (None, function.name):
            continue
        edges = nx.DiGraph()
        for block in function.blocks:
            last = list(block.instructions)[-1]
            edges.add_edges_from((block, each) for each in last.operands if str(each.type) == "label")
        cyclic = {block for source, block in edges.edges if nx.has_path(edges, block, source)}
        for block in function.blocks:
            for line in str(block).splitlines():
                if access := _ACCESS.match(line):
                    is_load = "load" in access.groups()
                    found[is_load] += 1
                    found[2 + is_load] += block in cyclic
    return tuple(found)


def instructions(assembly, name):
    body = assembly.split(f"\n{name}:", 1)[1].split("\n.Lfunc_end")[0]
    return re.findall(r"^\t([a-z]\w*)", body, re.MULTILINE)
