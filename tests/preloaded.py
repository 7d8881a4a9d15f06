"""What the process that commands are forked from does once, so that no command has to."""

import gc
import importlib
import io

from matplotlib.figure import Figure

LIBRARIES = """h5py jinja2 natsort pandas PIL.Image pydantic scipy.cluster.hierarchy scipy.io scipy.optimize scipy.stats
sklearn.cluster sklearn.datasets sklearn.linear_model sklearn.manifold typer yaml"""
MODULES = "cli.main data.new_samples data.sources models.model reading.load report.write runner.local"

for name in LIBRARIES.split():
    importlib.import_module(name)
for name in MODULES.split():
    importlib.import_module(f"nmfcli.{name}")

figure = Figure()
figure.subplots()
figure.savefig(io.BytesIO())  # which loads the fonts
gc.freeze()
