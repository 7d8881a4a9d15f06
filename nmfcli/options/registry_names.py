"""The names in each registry, so that help and completion import no NumPy. `make docs` writes this file."""

# ruff: noqa: E501
REGISTERED = {
    "nmfcli.data.known:KNOWN": "digits orl orl-crops coil20 yaleb yale pie ar weizmann weizmann-composed kth cad120 ut-interaction samson handwritten handwritten-profiles planted-mixtures planted-spectra planted-counts planted-cells",
    "nmfcli.evaluation.corruptions:DAMAGES": "salt-pepper missing block gaussian",
    "nmfcli.evaluation.corruptions:DISGUISES": "none eyes mouth",
    "nmfcli.evaluation.task_kinds:TASKS": "classify cluster reconstruct recover rank",
    "nmfcli.learners.steps:NORMALIZERS": "l2 l1 none",
    "nmfcli.methods.registry:SOLVERS": "auto sketch hals mu emu cd",
    "nmfcli.pipelines.maps:ALL_STEPS": "log1p tfidf scale variable extremes impute median interpolate views view local network",
    "nmfcli.solvers.losses:LOSS_NAMES": "frobenius kl is beta:0.5 huber cauchy correntropy",
}
