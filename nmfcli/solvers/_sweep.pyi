from nmfcli.core.arrays import Array

def sweep(
    factor: Array,
    start: Array,
    gram: Array,
    cross: Array,
    sweeps: int,
    shrink: float,
    unit: bool,
    rank: int,
    first: int,
    last: int,
    /,
) -> None: ...
