"""The records of a run. All that is a work-item's own lies in one block, which starts as a copy of an image.

So one part of that block names another by its offset from the `Item` at the start, and anything else by its address.
"""

from enum import IntEnum

from loomlog.datalog.machine.pointers import Bytes, Struct, Words

NUMBER_BITS = 44  # a firing of an access has a key: its site, and below that its number among the site's firings


class Kind(IntEnum):
    """From `SYNC` on, an op takes a token from each input. From `BARRIER` on, its workgroup fires it."""

    DEMUX = 0
    CARRY = 1
    INVARIANT = 2
    MUX = 3
    GATE = 4
    STREAM = 5
    SYNC = 6
    CONSTANT = 7
    POSITION = 8
    COMPUTE = 9
    ASSERTION = 10
    ALLOCATE = 11
    ACCESS = 12
    BARRIER = 13
    SHUFFLE = 14


class Status(IntEnum):
    OK = 0
    WAITS = 1  # for a token, or for room
    FAULT = 2  # the firing would fail, and has not been made
    REPEATED_ADDRESS = 3
    RACE = 4
    BAD_READ = 5
    LIMIT = 6
    STOPPED = 7


class Past(Struct):
    """The keys of the accesses that a token comes after. Its bounds follow. It never changes, and 0 is empty."""

    references: int
    size: int  # of its block
    count: int  # of its bounds: start, end, start, end, ..., ascending, each end excluded


class Token(Struct):
    payload: int
    cycle: int  # from which it is there. Once it is taken from a bounded queue, that in which it was taken.
    past: Past


class Queue(Struct):
    """Tokens are numbered as they come. The ring holds them from `oldest` on. From `head` on, none is taken."""

    ring: int  # its offset from this queue. The first ring follows directly.
    mask: int  # the length of the ring, less 1
    oldest: int
    head: int
    tail: int
    consumer: int
    producer: int
    wake_at: int  # the length at which its producer can go on, or -1
    depth: int  # 0 if it is unbounded
    is_result: int
    is_drained: int
    number: int


class Operation(Struct):
    """What an op computes. Each type is given by the mask of its bits, and its sign bit."""

    code: int
    mask: int
    sign: int
    infinity: int
    result_mask: int
    result_sign: int
    parameters: Words


class Binding(Struct):
    """As in the plain simulator."""

    storage: int  # its offset from this binding
    is_bound: int
    origin: int
    first: int
    elements: int
    touched: Bytes


class Storage(Struct):
    data: int
    size: int
    is_written: int
    starts_initialized: int
    granule_bits: int
    pages: Words  # of cells, which are made on demand
    page_count: int


class Site(Struct):
    """What all work-items share of an access or an allocation."""

    binding: int
    private: int  # -1 if `binding` is an offset, and else 0
    port: int  # the offset of the `Port` of its storage
    control: int  # the offset of the queue of its `ctrl`
    is_hosted: int
    reads: int
    writes: int
    size: int
    mask: int
    address_sign: int
    mark: int  # for `touched`
    slots: Words  # if its address is a pointer, the binding for each slot of the address space
    slot_count: int
    slot_bits: int
    key: int  # of its next firing


class Port(Struct):
    cycle: int  # of the last grant
    started: int  # in that cycle


class Actor(Struct):
    next: int  # among those that are woken
    is_woken: int  # stays set while it rests, and for a barrier or shuffle
    is_resting: int
    kind: int
    first_input: int
    last_input: int
    results: int
    targets: Words  # for each result, and then for the end, where the offsets of its queues start
    latency: int
    cycle: int
    firings: int
    is_active: int
    value: int  # of a constant, an invariant or a stream's counter
    past: Past  # that an invariant or a stream holds
    limit: int
    step: int
    operation: Operation
    claims: Words  # an input and its extent, in turn, and then -1
    site: Site
    number: int
    awaited: int  # the actor whose token or room it last lacked, or 0
    visited: int  # by the search for one that rests, in the round of this number
    held_up_by: int  # what that search found
    is_pending: int
    enabled: int  # of an access that waits for a port, and then the cycle that it is granted
    status: int  # of its last attempt, if that failed or was in a round of accesses


class Item(Struct):
    first_woken: int
    last_woken: int  # an actor, or else this item: both start with their link
    member: int  # its place in the workgroup
    resting: int  # how many actors are
    earliest_resting: int  # the least of their cycles
    pending: int  # how many accesses may be ready
    held: int  # as in the plain simulator, with -1 for none
    released: int
    is_running: int


class Record(Struct):
    """As `log.FIRING`."""

    start: int
    enabled: int
    ready: int
    item_and_op: int
    token_and_room: int
    lane: int


class Run(Struct):
    stop: int  # set from another thread, or when memory runs out
    host: int  # Python's function of an item and an actor, which fires that actor. For none, it takes the log.
    steps_left: int
    steps_after_bad_read: int
    # How it goes
    keeps_each_read: int
    is_in_order: int  # whether it keeps the plain simulator's order, and goes on after a bad read
    epoch: int  # if so, the firings after which an op rests
    capacity: int  # otherwise, the length of a queue at which its producer rests
    by_rounds: int  # whether accesses wait until no other op can fire
    rounds: int
    is_timed: int  # whether a firing needs more than the arrival of its tokens worked out
    ports: int
    log: int
    log_end: int
    log_limit: int
    # The launch
    image: int
    items: int
    item_size: int
    group_size: int
    subgroup_size: int
    first_item: int
    order: Words  # the members, as they first run
    running: Words  # the items that run in this turn, and then a 0
    upcoming: Words
    upcoming_count: int
    # The parts of an item
    actors: int
    actors_end: int
    queues: int
    queues_end: int
    storages: Words  # of those that are private, and then a 0
    pending: int
    collectives: Words  # and then a 0
    contenders: Words  # the actors from `Kind.ALLOCATE` on, which bear on who is granted a port, and then a 0
    feeds: Words  # a queue and a payload, in turn, and then a 0
    commuting: Words  # by site: accesses with the same number here need no order, unless it is -1
    # The firing that is being made
    values: Words  # its operands, and then its results
    ready: int
    enabled: int
    token: int
    room: int
    control: Past
    after: Past  # `control` with the access itself, once that has touched storage that is written
    own: Past  # for one key
    # What it has found
    firings: Words  # by the number of the op
    cycles: int
    culprit: Item
    actor: Actor
    binding: Binding
    offset: int
    earlier_key: int
    earlier_item: int
    bad_item: Item
    bad_actor: Actor
    bad_offset: int
    # Memory
    blocks: int
    free_blocks: Words  # by the logarithm of their size


def size_of(record: type[Struct]) -> int:
    return 8 * len(record.positions)


PAST, TOKEN, ACTOR, RECORD = map(size_of, (Past, Token, Actor, Record))
FIRST_RING, FIRST_MASK = size_of(Queue), 1
QUEUE = FIRST_RING + (FIRST_MASK + 1) * TOKEN
