"""The attributes that loomlog adds to graphs. They record origins and assumptions, never conclusions."""

NOALIAS = "llvm.noalias"
"""On a memory port: no other port is bound to any of its storage."""

FUNCTION = "loomlog.function"
"""On a graph: it was made from a function."""

FROM_LLVM = "loomlog.from_llvm"
"""On a graph: it was an `llvm.func`, and its pointers are still to be made subscripts."""

C_ARRAYS = "loomlog.c_arrays"
"""On a module: it is C that no pass has optimized, so each subscript of an array is within its extent."""

THREAD = "loomlog.thread"
"""On a graph: it was made from a thread."""

ARGUMENT = "loomlog.argument"
"""On a port: the position of the function argument that it stands for."""

DYNAMIC = "loomlog.dynamic"
"""On a value port: it gives this `?` of that argument's type, counted from the left."""

RESULT = "loomlog.result"
"""On a result: its position among the function's results."""

ZERO_EXTENDED = "llvm.zeroext"
"""On a port: it was of an unsigned type of C, which the ABI widens with zeros."""

SHAPE = "loomlog.shape"
"""On a memory result: the function returned all of this storage, reshaped to these extents."""

IN_BOUNDS = "loomlog.in_bounds"
"""On an op: for each operand that is a subscript, the extent that it is taken to be below.

An entry is a number, `{port = N}` for the value of input N, or `unit` for any other operand.
"""

DEPTHS = "loomlog.depths"
"""On an op: for each operand, the tokens that its queue holds on a finite fabric, or `unit` for the default."""

LEAST_DEPTHS = "loomlog.least_depths"
"""On an op: for each operand, the tokens that its queue must hold for the graph to finish, or `unit`.

Where the fabric's own queues are deeper, so is this one.
"""

KERNEL = "gpu.kernel"
"""On a graph: it is the work of one work-item of a grid."""

BLOCK_SIZE, GRID_SIZE = "known_block_size", "known_grid_size"
"""On a kernel: every launch has this many work-items in a workgroup, or this many workgroups, along x, y and z."""

BARRIER = "loomlog.barrier"
"""On a fence: it was a `gpu.barrier`, so it also waits for the other work-items of the workgroup."""

SERVICE = "loomlog.service"
"""On a memory port: it is the storage behind the pointer argument of the same position."""

FRESH_IN = "loomlog.fresh_in"
"""On an allocation: it was written inside this many loops, so what it holds does not outlast an iteration of those."""

READABLE = "loomlog.readable"
"""On an allocation: it may be read before it is written, as LLVM's `alloca` may. `run` then reads zeros."""

ALIGNMENT = "llvm.align"
"""On the storage behind a pointer: wherever it is accessed, the pointer is a multiple of this many bytes."""

ON_DEMAND = "loomlog.on_demand"
"""On an allocation that left a loop or branch: extents that are negative or too large stand for any size."""

PARALLEL = "loomlog.parallel"
"""On a loop: the source made it parallel, so no plain access conflicts with one of another iteration.

That does not hold for the storage of an allocation in the loop, which all iterations share.
"""

SPLIT = "loomlog.split"
"""On a loop, until it is flattened: the part that it has in a reduction which `--offload` has split."""

UNTYPED = "loomlog.untyped"
"""On the storage behind a pointer: it is copied or read as several types, so its elements are only a unit of size."""

SAME_STORAGE = "loomlog.same_storage"
"""On a writable `memref.global`: it is the global of this name, with another type of elements."""

RECOVERED = "loomlog.recovered"
"""On an `scf.while`, until it is raised: it was a cycle of blocks."""
