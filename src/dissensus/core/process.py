"""Settings of a whole process, which a command may choose and the library must leave to its caller."""

import ctypes
import gc
import importlib.util
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Thread

# Of glibc's `mallopt`: M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_KEEP_FREED_MEMORY = {-1: 2**28, -3: 2**25, -8: 1}
_SECONDS_A_TURN = 0.00005
_OBJECTS_A_COLLECTION = 2_000_000
# SciPy copies every name in numpy, which would load these: a twentieth of a short run.
_UNUSED_IN_NUMPY = ("numpy.f2py", "numpy.testing")


def tune_for_arrays() -> None:
    """For a few threads that make many passes over long arrays. Once numpy is loaded, it does nothing."""
    if "numpy" in sys.modules:
        return
    # Threads of OpenBLAS would only spin against ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars' allocator would keep a heap for each thread, and hand every large block back to the system.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,oversize_threshold:0,dirty_decay_ms:2000")
    # After each pass a thread needs the interpreter back, and would wait longer than the pass took.
    sys.setswitchinterval(_SECONDS_A_TURN)
    if platform.libc_ver()[0] == "glibc":
        # Memory that is fresh from the system costs more than the sums that fill it.
        for setting, value in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(setting, value)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    for name in _UNUSED_IN_NUMPY:
        _load_on_use(name)


def _load_on_use(name: str) -> None:
    """The standard library's recipe for a lazy import, of a package's module."""
    package, _, attribute = name.rpartition(".")
    if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(sys.modules[package], attribute, module)


@contextmanager
def loading_meanwhile(modules: Sequence[str]) -> Iterator[None]:
    """Import them on another thread. Whoever needs one imports it too, and so waits for it."""

    def load() -> None:
        # That second import meets the same error, and reports it.
        with suppress(ImportError):
            for module in modules:
                importlib.import_module(module)

    thread = Thread(target=load)
    thread.start()
    try:
        yield
    finally:
        # Some modules cannot be imported once the interpreter has begun to exit.
        thread.join()
