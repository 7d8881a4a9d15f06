from nmfcli.solvers._sweep import sweep as sweep
