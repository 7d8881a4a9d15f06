"""The methods that have a pretrained network's features built in."""

from functools import partial

from nmfcli.methods import controls, drnmf
from nmfcli.pipelines import deep_drnmf
from nmfcli.pipelines.base import Pipeline
from nmfcli.pipelines.maps import NETWORK
from nmfcli.pipelines.matrix import fit_matrix

PIPELINE = Pipeline(
    name="dnn-drnmf",
    title="deep-drnmf on a pretrained network's features (needs the [deep] extra)",
    objective="drnmf's, for each block of the network's map and for each later layer",
    source="The paper of drnmf puts its layers on a deep network. Ours: which network, and the blocks of its map.",
    params=NETWORK.params + deep_drnmf.PIPELINE.params,
    supervised=True,
    encoders=("regression",),
    distance="cosine",
    grid=({"depth": 1},),
    check=deep_drnmf.check_widths,
    layer=drnmf.METHOD,
    fit=deep_drnmf.fit_stack,
    takes=("images",),
    rank="none",
    maps=NETWORK.name,
    version=2,
)
CONTROL = Pipeline(
    name="dnn-raw",
    title="Control: the pretrained network's features themselves (needs the [deep] extra)",
    objective="none",
    source="The control of dnn-drnmf.",
    params=NETWORK.params,
    encoders=(),
    fit=partial(fit_matrix, controls.RAW),
    takes=("images",),
    rank="none",
    maps=NETWORK.name,
    version=2,
)
