"""Edits to the text of one lowered graph."""

import re
from random import Random

_NAME = r"%[\w.$-]+"


def shuffled(text, seed):
    """The same graph, with its ops in another order and every value under another name."""
    random, lines = Random(seed), text.splitlines()
    body = slice(2, next(number for number, line in enumerate(lines) if "dataflow.graph.return" in line))
    lines[body] = random.sample(lines[body], len(lines[body]))
    names = sorted(set(re.findall(_NAME, text)))
    fresh = dict(zip(names, random.sample(range(len(names)), len(names)), strict=True))
    return re.sub(_NAME, lambda name: f"%{fresh[name[0]]}", "\n".join(lines))


def with_gates(text):
    """Each capture of a counted loop goes through a `gate`, whose close the loop's exit waits for."""
    streams = re.findall(rf"({_NAME}) = dataflow.stream (\S+), (\S+), .* while (\w+) : (\w+)", text)
    for phase, first, limit, predicate, counter in streams:
        for held, init, type in re.findall(rf"({_NAME}) = dataflow.invariant {re.escape(phase)}, (\S+) : (\S+)", text):
            line, lanes = re.search(
                rf"(({_NAME}):2 = dataflow.demux {re.escape(phase)}, {re.escape(held)} .*)", text
            ).groups()
            routed = f": (i1, {type}) -> ({type}, {type})"
            merged = f": (i1, {type}, {type}) -> {type}"
            gated = f"""{lanes}.more, {lanes}.in = dataflow.gate {phase}, {held} : {type}
                {lanes}.close:2 = dataflow.demux {lanes}.more, {lanes}.in {routed}
                {lanes}.some = arith.cmpi {predicate}, {first}, {limit} : {counter}
                {lanes}.exit:2 = dataflow.demux {lanes}.some, {init} {routed}
                {lanes}.both:2 = dataflow.sync {lanes}.exit#1, {lanes}.close#0 : ({type}, {type}) -> ({type}, {type})
                {lanes}.out = dataflow.mux {lanes}.some, {lanes}.exit#0, {lanes}.both#0 {merged}"""
            text = text.replace(line, gated).replace(f"{lanes}#1", f"{lanes}.in").replace(f"{lanes}#0", f"{lanes}.out")
    return text


def without_one_wait(text):
    """Every graph in which one access's join lacks one of its events."""
    for found in re.finditer(r"%go\.\d+:\d = dataflow.sync (.*?) :", text):
        events = found[1].split(", ")
        for position in range(len(events)):
            kept = [*events[:position], events[position - 1], *events[position + 1 :]]
            yield text[: found.start(1)] + ", ".join(kept) + text[found.end(1) :]


def rewired(text, seed):
    """The same graph, with one event that a token op takes replaced by another from nearby."""
    random, lines = Random(seed), text.splitlines()
    uses = [
        (number, found)
        for number, line in enumerate(lines)
        if re.search(r"= dataflow\.(sync|mux|demux|carry) ", line)
        for found in re.finditer(r"(?<= )%(start|(e|w|r|done)\.\d+(#\d)?)(?=,| :)", line.partition("=")[2])
    ]
    position = random.randrange(len(uses))
    (number, old), (_, new) = uses[position], random.choice(uses[max(0, position - 6) : position + 7])
    head, _, tail = lines[number].partition("=")
    lines[number] = f"{head}={tail[: old.start()]}{new[0]}{tail[old.end() :]}"
    return "\n".join(lines)
