"""Pictures, read back with Graphviz's own parser."""

from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest

from support.asking import loomlog
from support.driver import graph, lower
from support.needs import kernel


def drawn(text, flags=""):
    return pygraphviz.AGraph(string=loomlog(f"draw - --format dot {flags}", given=text).stdout)


def accesses_by_box(box, path=()):
    found = {node.attr["label"]: path for node in box.nodes() if "\\nline" in node.attr["label"]}
    for inner in box.subgraphs():
        found |= accesses_by_box(inner, (*path, inner.graph_attr["label"]))
    return found


def test_loops_are_boxes_and_partitions_have_colours():
    picture = drawn(kernel("gemm"), "--assume-noalias")
    boxes = accesses_by_box(picture)
    assert boxes["store %arg5\\nline 10"] == ("@kernel_gemm", "loop, line 6", "loop, line 7")
    assert boxes["load %arg6\\nline 14"][2:] == ("loop, line 12", "loop, line 13")
    colours = {
        (node.attr["label"].split()[1][:5], node.attr["color"]) for node in picture if node.attr["label"] in boxes
    }
    assert len(colours) == len(dict(colours)) == len({colour for _, colour in colours}) == 3
    styles = {(a.attr["label"], b.attr["label"]): picture.get_edge(a, b).attr["style"] for a, b in picture.edges()}
    assert (styles["addf", "store %arg5\\nline 20"], styles["sync", "store %arg5\\nline 20"]) == ("", "dashed")


def test_branches_are_boxes():
    assert accesses_by_box(drawn(kernel("nussinov"), "--memory"))["store %arg2\\nline 49"][3:] == (
        "if, line 29",
        "else, line 30",
    )


def test_memory_shows_only_the_waits():
    picture = drawn(kernel("gemm"), "--memory --assume-noalias")
    waits = {(*(int(end.attr["label"].split()[-1]) for end in edge), edge.attr["style"]) for edge in picture.edges()}
    direct, turning = [(8, 10), (10, 18), (18, 20)], [(10, 8), (20, 18), (20, 8)]
    assert waits == {(*pair, "dashed") for pair in direct} | {(*pair, "dotted") for pair in turning}


def test_every_op_is_a_node():
    ops = sum(line.startswith("    ") for line in lower(kernel("get_tanh")).splitlines())
    assert sum(bool(node.attr["tooltip"]) for node in drawn(kernel("get_tanh"), "--every-op")) == ops


@pytest.mark.parametrize("flags", ["", "--memory", "--every-op"])
def test_a_broken_graph_with_an_odd_name_is_drawn(flags, tmp_path, capfd):
    body = """
        %x, %read = dataflow.load %m[%i] %written : memref<4xi32>  // <b>"&amp;\\N
        %written = dataflow.store %m[%i] %x %read : memref<4xi32>
        dataflow.graph.return %written : none"""
    text = graph("%i: index, %m: memref<4xi32>", body).replace("@g", r'@"<a&amp;\\N\22>"')
    loomlog(f"draw - -o {tmp_path}/g.svg {flags}", given=text)
    svg = ElementTree.parse(tmp_path / "g.svg")
    assert '@<a&amp;\\N">' in [each.text for each in svg.findall(".//{*}text")]
    assert sum(each.get("class") == "edge" for each in svg.findall(".//{*}g")) >= 2
    assert capfd.readouterr().err == ""


def test_refusals(tmp_path):
    loomlog(f"draw - -o {tmp_path}/g.png", 2)
    assert "needs MLIR" in loomlog("draw - --lang asm", 1, "").stderr
    stores = "memref.store %v, %m[] : memref<f32>\n" * 1600
    large = f"func.func @f(%m: memref<f32>, %v: f32) {{\n{stores}return\n}}"
    assert "or write DOT" in loomlog(f"draw - -o {tmp_path}/g.svg", 1, large).stderr
    assert not list(Path(tmp_path).iterdir())
