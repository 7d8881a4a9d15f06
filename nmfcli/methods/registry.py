"""The built-in matrix methods and controls."""

from nmfcli.methods import (
    cf,
    controls,
    deep_semi_nmf,
    dmnmf,
    dnmf,
    drnmf,
    dsnmf,
    gnmf,
    kl_nmf,
    l21_nmf,
    lwnmf,
    ndmf,
    nedmf,
    nmf,
    semi_nmf,
)

METHODS = (
    nmf.METHOD,
    kl_nmf.METHOD,
    gnmf.METHOD,
    dsnmf.METHOD,
    dsnmf.L1_METHOD,
    nedmf.METHOD,
    drnmf.METHOD,
    lwnmf.METHOD,
    dmnmf.METHOD,
    dmnmf.DEEP_METHOD,
    ndmf.METHOD,
    dnmf.METHOD,
    l21_nmf.METHOD,
    cf.METHOD,
    semi_nmf.METHOD,
    deep_semi_nmf.METHOD,
)
CONTROLS = (controls.RAW, controls.PCA, controls.LDA, controls.RIDGE)
