"""Tunes the process for a command that loads much data, works on it once, and exits."""

import atexit
import gc
import importlib
import os


def collect_garbage_rarely() -> None:
    """Save the tenth or more of a command's CPU time that goes to looking for reference cycles.

    Imports and loading make many objects and no garbage, and the scan at exit frees nothing that
    the system would not.
    """
    gc.set_threshold(500_000, 50, 100)
    atexit.register(gc.freeze)


def import_numpy_without_threads() -> None:
    """Import NumPy without the busy thread for each core that its BLAS starts, and never uses."""
    # The variable is set only for this import, so that PyTorch can still use several threads.
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        importlib.import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]
