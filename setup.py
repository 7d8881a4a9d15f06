"""The optional compiled sweep. Without a C compiler the install goes on, and NumPy does the sweeps."""

import sys

from setuptools import Extension, setup

sweep = Extension(
    "nmfcli.solvers._sweep",
    ["nmfcli/solvers/_sweep.c"],
    extra_compile_args=["/O2"] if sys.platform == "win32" else ["-O3", "-fno-trapping-math"],
    py_limited_api=True,
    optional=True,
)
setup(ext_modules=[sweep], options={"bdist_wheel": {"py_limited_api": "cp311"}})
