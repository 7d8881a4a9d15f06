"""The optional compiled sweep. Without a C compiler the install goes on, and NumPy does the sweeps."""

import sys

from setuptools import Extension, setup

sweeps = [
    Extension(
        f"nmfcli.solvers.{name}",
        [f"nmfcli/solvers/{name}.c"],
        depends=["nmfcli/solvers/_sweep.c"],
        extra_compile_args=["/O2"] if sys.platform == "win32" else ["-O3", "-fno-trapping-math"],
        py_limited_api=True,
        optional=True,
    )
    for name in ("_sweep", "_sweep64")
]
setup(ext_modules=sweeps, options={"bdist_wheel": {"py_limited_api": "cp311"}})
