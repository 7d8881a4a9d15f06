from nmfcli.core.arrays import Array

def sweep(
    factor: Array, off: Array, diagonal: Array, cross: Array, sweeps: int, shrink: float, unit: bool, /
) -> None: ...
