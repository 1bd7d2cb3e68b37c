"""Blocks whose sizes are powers of two. They are used again within a run, and all given back at its end."""

from loomlog.backend.simulator.native.runtime.state import Run
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import inline, leading_zeros, native
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status


@native
def new_block(run: Run, size: int) -> int:
    block = Words(libc.calloc(size + 8, 1))
    if not block:
        run.stop = Status.MEMORY
        return 0
    block[0], run.blocks = run.blocks, block
    return block + 8


@inline
def allocate(run: Run, size: int) -> int:
    """If memory has run out, it stops the run and returns 0."""
    bits = 64 - leading_zeros(size - 1)
    block = Words(run.free_blocks[bits])
    if not block:
        return new_block(run, 1 << bits)
    run.free_blocks[bits] = block[0]
    return block


@inline
def release(run: Run, block: int, size: int) -> None:
    bits = 64 - leading_zeros(size - 1)
    Words(block)[0], run.free_blocks[bits] = run.free_blocks[bits], block


@native
def release_all(run: Run) -> None:
    while run.blocks:
        block = Words(run.blocks)
        run.blocks = block[0]
        libc.free(block)
