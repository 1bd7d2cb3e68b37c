"""Functions with a given number of accesses, whose subscripts `-O` and `check` must compare."""

_MEMORY = "memref<100000xf32>"


def loop_body(accesses: int) -> str:
    """One loop. Each store meets each load, some iterations apart."""
    updates = [_update(k, f"%i + {2 * k}", f"%i + {2 * k + 1}") for k in range(accesses // 2)]
    return _function(_loop("i", updates))


def loop_nest(accesses: int) -> str:
    """Two loops round a row of many, each with four accesses."""
    row = [
        _loop(f"k{k}", [_update(2 * k, f"%k{k} + %j", f"%k{k} + {k}"), _update(2 * k + 1, f"%i + {k}", f"%k{k} * 2")])
        for k in range(accesses // 4)
    ]
    return _function(_loop("i", [_loop("j", row)]))


def deep_nest(accesses: int) -> str:
    """Each loop updates the element at the sum of all counters so far, and then runs the next."""
    nest = ""
    for depth in reversed(range(accesses // 2)):
        total = " + ".join(f"%i{outer}" for outer in range(depth + 1))
        nest = _loop(f"i{depth}", [_update(depth, total, total), nest])
    return _function(nest)


def _update(number: int, source: str, target: str) -> str:
    return f"""%x{number} = affine.load %a[{source}] : {_MEMORY}
        %y{number} = arith.addf %x{number}, %x{number} : f32
        affine.store %y{number}, %a[{target}] : {_MEMORY}"""


def _loop(counter: str, body: list[str]) -> str:
    return "\n".join([f"affine.for %{counter} = 0 to %n {{", *body, "}"])


def _function(body: str) -> str:
    return f"func.func @f(%a: {_MEMORY}, %n: index) {{\n{body}\nreturn\n}}\n"
