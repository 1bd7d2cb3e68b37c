"""A grid on one host thread. With a barrier or shuffle, each work-item is a coroutine that waits for its group."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from loomlog.backend.invocation.launch import Launch
from loomlog.llvm_text import Function

# `site` numbers the op that it waits at, from 1. Its group is the members from `first` up to `end`.
_FIELDS = ("site", "first", "end", "source", "given", "taken", "coroutine")
_STATE = "{i32, i32, i32, i32, i32, i32, ptr}"
SIZES = struct.Struct("<6q")  # the block and the grid, with which the bytes at `%given` start


def _sizes(f: Function, fixed: Launch | None) -> list[str]:
    if fixed:
        return [*map(str, (*fixed.block, *fixed.grid))]
    places = (f.value(f"getelementptr i64, ptr %given, i64 {position}") for position in range(6))
    return [f.value(f"load i64, ptr {place}, align 1") for place in places]


def _products(f: Function, sizes: list[str]) -> list[str]:
    """Of none of them, of the first, of the first two, and so on."""
    return [*accumulate(sizes, lambda product, size: f.value(f"mul i64 {product}, {size}"), initial="1")]


def _field(f: Function, member: str, name: str) -> str:
    return f"ptr {f.value(f'getelementptr {_STATE}, ptr %states, i32 {member}, i32 {_FIELDS.index(name)}')}"


def _read(f: Function, member: str, name: str) -> str:
    return f.value(f"load i32, {_field(f, member, name)}")


@contextmanager
def _each(f: Function, type: str, first: str, end: str) -> Iterator[str]:
    counter = f.slot(type)
    f.do(f"store {type} {first}, ptr {counter}")
    with f.loop() as loop:
        number = f.value(f"load {type}, ptr {counter}")
        f.leave_unless(f.value(f"icmp ult {type} {number}, {end}"), loop.done)
        f.do(f"store {type} {f.value(f'add {type} {number}, 1')}, ptr {counter}")
        yield number


class HostGrid:
    """`f` is the work-item. The first two blocks are the report of a fault, and the list of allocations.

    Code `on_any_grid` can have no collectives, and is slower, as it divides by sizes that are not constants.
    """

    def __init__(self, f: Function, launch: Launch, has_collectives: bool, exit: str, on_any_grid: bool) -> None:
        self._f, self._launch, self._has_collectives, self._exit = f, launch, has_collectives, exit
        f.header = "internal void @item(ptr %blocks, ptr %given, ptr %states, i64 %item)"
        f.header += " presplitcoroutine" * has_collectives
        self._fixed = None if on_any_grid else launch
        self._sizes = _sizes(f, self._fixed)
        self._units = _products(f, self._sizes)

    def begin(self, allocations: str) -> None:
        if self._has_collectives:
            f = self._f
            identity = f.value("call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)")
            size, alignment = (f.value(f"call i64 @llvm.coro.{name}.i64()") for name in ("size", "align"))
            room = f.value(f"call ptr @allocate({allocations}, i64 {f.value(f'add i64 {size}, {alignment}')})")
            past = f.value(f"getelementptr i8, ptr {room}, i64 {alignment}")
            frame = f.value(f"call ptr @llvm.ptrmask(ptr {past}, i64 {f.value(f'sub i64 0, {alignment}')})")
            f.do(f"%coroutine = call ptr @llvm.coro.begin(token {identity}, ptr {frame})")
            f.do(f"store ptr %coroutine, {_field(f, self.member(), 'coroutine')}")

    def end(self) -> None:
        self._f.start(self._exit)
        if self._has_collectives:
            self._f.do("call void @llvm.coro.end(ptr %coroutine, i1 false, token none)")
        self._f.terminate("ret void")

    def _digit(self, unit: str, base: str) -> str:
        f, units = self._f, self._f.value(f"udiv i64 %item, {unit}")
        return f.value(f"trunc i64 {f.value(f'urem i64 {units}, {base}')} to i32")

    def member(self) -> str:
        return self._digit("1", self._units[3])

    def coordinate(self, quantity: str, axis: int) -> str:
        lanes, position = self._launch.subgroup_size, axis + 3 * (quantity in ("block_id", "grid_dim"))
        match quantity:
            case "thread_id" | "block_id":
                return self._digit(self._units[position], self._sizes[position])
            case "block_dim" | "grid_dim":
                return self._f.value(f"trunc i64 {self._sizes[position]} to i32")
            case "lane_id":
                return self._f.value(f"urem i32 {self.member()}, {lanes}")
        return str(lanes)

    def wait_for_group(self, site: int, **fields: str) -> str:
        """Returns what its source has given."""
        f, member = self._f, self.member()
        for name, value in {"site": str(site), **fields}.items():
            f.do(f"store i32 {value}, {_field(f, member, name)}")
        outcome, onward = f.value("call i8 @llvm.coro.suspend(token none, i1 false)"), f.label()
        f.terminate(f"switch i8 {outcome}, label %{self._exit} [i8 0, label %{onward}]")
        f.start(onward)
        return _read(f, member, "taken")

    def entry(self) -> str:
        return _Entry(self._launch, self._has_collectives).text(self._fixed)


class _Entry:
    def __init__(self, launch: Launch, has_collectives: bool) -> None:
        self._has_collectives = has_collectives
        self._size = launch.group_size if has_collectives else 1  # how many work-items are alive at once
        self._f = f = Function("i64 @entry(ptr %blocks, ptr %given)")
        self._exit = f.label()
        f.do(f"%states = alloca [{self._size} x {_STATE}]")
        f.do("%report = load ptr, ptr %blocks")
        f.do(f"%allocations = load ptr, ptr {f.value('getelementptr ptr, ptr %blocks, i64 1')}")

    def text(self, fixed: Launch | None) -> str:
        f = self._f
        with _each(f, "i64", "0", f.value(f"udiv i64 {_products(f, _sizes(f, fixed))[-1]}, {self._size}")) as group:
            first = f.value(f"mul i64 {group}, {self._size}")
            with _each(f, "i32", "0", str(self._size)) as member:
                self._enter(member, f"@item(ptr %blocks, ptr %given, ptr %states, i64 {self._item(first, member)})")
            if self._has_collectives:
                self._fire_collectives(first)
            f.do("call void @free_all(ptr %allocations)")
        f.start(self._exit)
        f.do("call void @free_all(ptr %allocations)")
        f.terminate(f"ret i64 {f.value('load i64, ptr %report')}")
        return str(f)

    def _item(self, first: str, member: str) -> str:
        return self._f.value(f"add i64 {first}, {self._f.value(f'zext i32 {member} to i64')}")

    def _enter(self, member: str, call: str) -> None:
        f = self._f
        f.do(f"store i32 0, {_field(f, member, 'site')}")
        f.do(f"call void {call}")
        f.leave_unless(f.value(f"icmp eq i64 {f.value('load i64, ptr %report')}, 0"), self._exit)

    def _fire_collectives(self, first_item: str) -> None:
        """Until a whole round fires none. Whoever still waits then is reported, under the number of its site."""
        f, has_moved, stuck = self._f, self._f.slot("i1"), self._f.slot("[4 x i64]")
        with f.loop() as rounds:
            f.do(f"store i1 false, ptr {has_moved}")
            f.do(f"store [4 x i64] zeroinitializer, ptr {stuck}")
            with _each(f, "i32", "0", str(self._size)) as member:
                site, skip = _read(f, member, "site"), f.label()
                f.leave_unless(f.value(f"icmp ne i32 {site}, 0"), skip)
                group = _read(f, member, "first"), _read(f, member, "end")
                with (
                    _each(f, "i32", *group) as other,
                    f.when(f.value(f"icmp ne i32 {_read(f, other, 'site')}, {site}")),
                ):
                    f.leave_unless(f.value(f"icmp eq i64 {f.value(f'load i64, ptr {stuck}')}, 0"), skip)
                    report = f.value(f"zext i32 {site} to i64"), *(self._item(first_item, m) for m in (member, other))
                    for at, number in enumerate((*report, "-1")):
                        f.do(f"store i64 {number}, ptr {f.value(f'getelementptr i64, ptr {stuck}, i64 {at}')}")
                    f.jump(skip)
                with _each(f, "i32", *group) as other:
                    f.do(f"store i32 {_read(f, _read(f, other, 'source'), 'given')}, {_field(f, other, 'taken')}")
                with _each(f, "i32", *group) as other:
                    coroutine = f.value(f"load ptr, {_field(f, other, 'coroutine')}")
                    self._enter(other, f"@llvm.coro.resume(ptr {coroutine})")
                f.do(f"store i1 true, ptr {has_moved}")
                f.start(skip)
            f.leave_unless(f.value(f"load i1, ptr {has_moved}"), rounds.done)
        f.do(f"store [4 x i64] {f.value(f'load [4 x i64], ptr {stuck}')}, ptr %report")
        f.leave_unless(f.value(f"icmp eq i64 {f.value('load i64, ptr %report')}, 0"), self._exit)
