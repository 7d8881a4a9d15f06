"""The sweep as a Triton kernel, for NVIDIA GPUs. `sweeps.portable_sweep` states what it computes."""

import torch
import triton
import triton.language as tl

from nmfcli.solvers.epsilons import SHORTEST, TINY

TILE_ENTRIES = 8192  # of F, which the threads of one program hold in their registers
MAX_TILE_WIDTH = 128  # a column for each thread, so that a sum over the rows needs no exchange between them
UNIT_TILE_ENTRIES = 16384  # for rows of length 1, where one program with the most threads does all
UNIT_WARPS = 32
THREADS_PER_WARP = 32


@triton.jit(do_not_specialize=["rank", "width", "sweeps"])  # type: ignore[untyped-decorator]
def _independent_kernel(  # type: ignore[no-untyped-def]
    factor, gram, cross, rank, width, sweeps, ROWS: tl.constexpr, COLUMNS: tl.constexpr, MIN_CURVATURE: tl.constexpr
):
    """Sweep `factor` in place. Its columns are independent, so each program takes one tile through all the sweeps.

    A tile is ROWS × COLUMNS, where ROWS is the rank padded to a power of two.
    """
    rows = tl.arange(0, ROWS)
    is_row = rows < rank
    row_starts = rows.to(tl.int64) * width

    columns = tl.program_id(0).to(tl.int64) * COLUMNS + tl.arange(0, COLUMNS)
    is_column = columns < width
    places = factor + row_starts[:, None] + columns[None, :]
    is_inside = is_row[:, None] & is_column[None, :]
    tile = tl.load(places, mask=is_inside, other=0)
    for step in range(sweeps * rank):
        j = step % rank
        couplings = tl.load(gram + j * rank + rows, mask=is_row & (rows != j), other=0)
        curvature = tl.load(gram + j * rank + j)
        target = tl.load(cross + j * width.to(tl.int64) + columns, mask=is_column, other=0)
        target -= tl.sum(couplings[:, None] * tile, axis=0)
        row = tl.where(target < 0, 0, target) / tl.maximum(curvature, MIN_CURVATURE)
        replaced = tl.where(curvature > MIN_CURVATURE, j, -1)  # a row that nothing determines keeps its value
        tile = tl.where(rows[:, None] == replaced, row[None, :], tile)
    tl.store(places, tile, mask=is_inside)


@triton.jit(do_not_specialize=["rank", "width", "sweeps"])  # type: ignore[untyped-decorator]
def _unit_kernel(  # type: ignore[no-untyped-def]
    factor,
    gram,
    cross,
    spare_row,
    rank,
    width,
    sweeps,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    MIN_SQUARE: tl.constexpr,
):
    """Sweep `factor` in place, with rows of length 1.

    A row's length couples its columns, so one program finishes each row, tile by tile, before the next.
    """
    rows = tl.arange(0, ROWS)
    is_row = rows < rank
    row_starts = rows.to(tl.int64) * width

    for step in range(sweeps * rank):
        j = step % rank
        row_start = j * width.to(tl.int64)
        is_other = is_row & (rows != j)
        couplings = tl.load(gram + j * rank + rows, mask=is_other, other=0)
        squares = tl.zeros([COLUMNS], couplings.dtype)
        for first in range(0, width, COLUMNS):
            columns = first + tl.arange(0, COLUMNS)
            is_column = columns < width
            places = factor + row_starts[:, None] + columns[None, :]
            tile = tl.load(places, mask=is_other[:, None] & is_column[None, :], other=0)
            target = tl.load(cross + row_start + columns, mask=is_column, other=0)
            target -= tl.sum(couplings[:, None] * tile, axis=0)
            target = tl.where(target < 0, 0, target)
            tl.store(spare_row + columns, target, mask=is_column)
            squares += target * target
        square = tl.sum(squares, axis=0)
        tl.debug_barrier()  # so that every thread sees what the others stored
        if square > MIN_SQUARE:
            for first in range(0, width, COLUMNS):
                columns = first + tl.arange(0, COLUMNS)
                is_column = columns < width
                target = tl.load(spare_row + columns, mask=is_column)
                tl.store(factor + row_start + columns, target / tl.sqrt(square), mask=is_column)
        tl.debug_barrier()


def triton_sweep(F: torch.Tensor, gram: torch.Tensor, cross: torch.Tensor, sweeps: int, unit: bool) -> torch.Tensor:
    """Return F after the sweeps, which take no shrinkage."""
    rank, width = F.shape
    result = F.clone(memory_format=torch.contiguous_format)
    arrays = (result, gram.to(F.dtype).contiguous(), cross.to(F.dtype).contiguous())
    rows = triton.next_power_of_2(rank)
    with torch.cuda.device_of(F):  # Triton launches on the current GPU, whichever the arrays lie on
        if unit:
            columns = min(max(UNIT_TILE_ENTRIES // rows, 1), THREADS_PER_WARP * UNIT_WARPS)
            spare_row = torch.empty_like(result[0])
            _unit_kernel[(1,)](*arrays, spare_row, rank, width, sweeps, rows, columns, TINY, num_warps=UNIT_WARPS)
        else:
            columns = min(max(TILE_ENTRIES // rows, 1), MAX_TILE_WIDTH)
            programs = triton.cdiv(width, columns)
            warps = MAX_TILE_WIDTH // THREADS_PER_WARP
            _independent_kernel[(programs,)](*arrays, rank, width, sweeps, rows, columns, SHORTEST**2, num_warps=warps)
    return result
