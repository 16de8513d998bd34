"""The draws of `_core.draws`, one trial at a time in Numba."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .._core import draws
from .._core.arrays import Array
from .._core.draws import GOLDEN, MAX_PASSES, ROUND_1, ROUND_2
from .._core.jit import helper
from .tables import COUNT, FIRST_SLOT, HEIGHT, LANES, PASSES, QUOTA, START, WIDTH, Tables

FEW_SLOTS = 8  # fewer of one class would leave most of a vector's lanes idle

_mix, _one_round = helper(draws.mix), helper(draws.feistel_round)
u32, u64 = np.uint32, np.uint64


def _type_round(_: Any, x: Any, y: Any, at: Any, key: Any, side: Any) -> Any:
    """Define `feistel_round` on x[at:][:LANES], in place. `side` holds LANES equal numbers.

    Numba widens all arithmetic to 64 bits, so the 16-bit vector operations are spelled out. LLVM
    keeps a multiplication in 16 bits only if it loads both factors inside the loop.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        i16, i32 = ir.IntType(16), ir.IntType(32)
        short, long = ir.VectorType(i16, LANES), ir.VectorType(i32, LANES)

        def address(i: int, offset: Any) -> Any:
            data = context.make_array(signature.args[i])(context, builder, args[i]).data
            return builder.bitcast(builder.gep(data, [offset]), short.as_pointer())

        def repeat(value: Any) -> Any:
            first = builder.insert_element(short(None), builder.trunc(value, i16), i32(0))
            return builder.shuffle_vector(first, short(None), long(None))

        def high_product(a: Any, b: Any) -> Any:
            product = builder.mul(builder.zext(a, long), builder.zext(b, long))
            return builder.trunc(builder.lshr(product, long([16] * LANES)), short)

        at, key = args[2:4]
        x, y, side = (builder.load(address(*a), align=2) for a in ((0, at), (1, at), (4, i32(0))))
        first, second = short([ROUND_1] * LANES), short([ROUND_2] * LANES)
        keyed = builder.xor(y, repeat(key))
        folded = builder.xor(builder.mul(keyed, first), high_product(keyed, first))
        hashed = builder.add(builder.mul(folded, second), repeat(builder.lshr(key, i32(16))))
        total = builder.add(x, high_product(hashed, side))
        wrapped = builder.sub(total, side)
        smaller = builder.select(builder.icmp_unsigned("<", total, wrapped), total, wrapped)
        builder.store(smaller, address(0, at), align=2)

    return numba.void(x, y, numba.intp, numba.uint32, side), generate


_round = intrinsic(_type_round)


@helper
def _permute_slots(tables: Tables, state: Array, positions: Array, work: Array, count: int) -> int:
    """Permute the positions of the first `count` slots in `work[0]`, which may be of any classes.

    Those that land outside their classes stay listed there. Returns how many they are. Each fact
    is first copied beside its slot, so that the loop of a pass becomes vector operations.
    """
    slots, of_slot, x, y = work[0], work[1], work[2], work[3]
    widths, heights, passes = work[4], work[5], work[6]
    classes, most, kept = tables.classes, 0, 0
    for i in range(count):
        of_slot[i] = c = tables.slot_classes[slots[i]]
        widths[i], heights[i], passes[i] = classes[c, WIDTH], classes[c, HEIGHT], classes[c, PASSES]
        y[i], x[i] = divmod(u32(positions[slots[i]] - classes[c, START]), widths[i])
        most = max(most, passes[i])
    for p in range(most):
        for i in range(count):
            word = _mix(state + u64(of_slot[i] * MAX_PASSES + p + 1) * GOLDEN)
            new_y = _one_round(y[i], x[i], u32(word), heights[i])
            new_x = _one_round(x[i], new_y, u32(word >> u64(32)), widths[i])
            x[i], y[i] = (new_x, new_y) if p < passes[i] else (x[i], y[i])
    for i in range(count):
        cell = y[i] * widths[i] + x[i]
        positions[slots[i]], slots[kept] = classes[of_slot[i], START] + cell, slots[i]
        kept += cell >= classes[of_slot[i], COUNT]
    return kept


def new_scratch(tables: Tables) -> Array:
    """Make room for `draw`: four rows of 16 bits for each slot, and seven of 32."""
    return np.zeros((11, -(-tables.origins.shape[1] // LANES) * 2 * LANES), dtype=np.uint16)


@helper
def draw(tables: Tables, target: int, trial: int, positions: Array, scratch: Array) -> None:
    """Write `Draws.positions` of one trial. `scratch` comes from `new_scratch`."""
    x, y, widths, heights = scratch[0], scratch[1], scratch[2], scratch[3]
    work, n_pending = scratch[4:].view(np.uint32), 0
    pending = work[0]
    trial_state = _mix(
        _mix(u64(trial) * GOLDEN + tables.key[2 * target]) ^ tables.key[2 * target + 1]
    )
    for c in range(tables.classes.shape[0]):
        shape = tables.classes[c]
        quota, passes = np.int64(shape[QUOTA]), shape[PASSES]
        start, count, width = shape[START], shape[COUNT], shape[WIDTH]
        state = trial_state + u64(c * MAX_PASSES) * GOLDEN
        first = shape[FIRST_SLOT]
        if quota < FEW_SLOTS:
            for i in range(quota):
                positions[first + i], pending[n_pending + i] = start + i, first + i
            n_pending += int(quota)
            continue
        out, x0, y0 = positions[first:], tables.origins[0][first:], tables.origins[1][first:]
        for i in range(LANES):
            widths[i], heights[i] = width, shape[HEIGHT]
        padded = (quota + LANES - 1) // LANES * LANES  # whole vectors spare the loops their tails
        for i in range(padded):
            x[i], y[i] = x0[i], y0[i]
        for _ in range(passes):
            state += GOLDEN
            word = _mix(state)
            for at in range(0, quota, LANES):
                _round(y, x, at, u32(word), heights)
            for at in range(0, quota, LANES):
                _round(x, y, at, u32(word >> u64(32)), widths)
        for i in range(u64(quota), u64(padded)):
            x[i] = y[i] = 0
        highest = u32(0)
        for i in range(padded):
            cell = u32(y[i] * width + x[i])
            out[i] = start + cell
            highest = max(highest, cell)
        if highest >= count:
            for i in range(quota):
                pending[n_pending] = first + i
                n_pending += out[i] >= start + count
    while n_pending:
        n_pending = _permute_slots(tables, trial_state, positions, work, n_pending)
