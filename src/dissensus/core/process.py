"""Settings of a whole process, which a command may choose and the library must leave to its caller."""

import ctypes
import importlib
import os
import platform
import sys
from contextlib import suppress
from threading import Thread

# Of glibc's `mallopt`: M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_KEEP_FREED_MEMORY = {-1: 2**28, -3: 2**25, -8: 1}
_SECONDS_A_TURN = 0.0005


def tune_for_arrays() -> bool:
    """For a few threads that make many passes over long arrays. False if numpy is loaded: it is too late."""
    if "numpy" in sys.modules:
        return False
    # An idle thread of OpenBLAS spins for two to this power of cycles, against ours.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # After each pass a thread needs the interpreter back, and would wait longer than the pass took.
    sys.setswitchinterval(_SECONDS_A_TURN)
    if platform.libc_ver()[0] == "glibc":
        # Memory that is fresh from the system costs more than the sums that fill it.
        for setting, value in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(setting, value)
    return True


def load_meanwhile(*modules: str) -> None:
    """Import them on another thread. Whoever needs one imports it too, and so waits for it."""

    def load() -> None:
        # That second import meets the same error, and reports it.
        with suppress(ImportError):
            for module in modules:
                importlib.import_module(module)

    Thread(target=load).start()
