import os
import subprocess
import sys

from dissensus.core.process import tune_for_arrays


def python(code, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def test_a_program_that_uses_numpy_keeps_its_settings():
    import numpy  # noqa: F401

    before = sys.getswitchinterval(), dict(os.environ)
    tune_for_arrays()
    assert (sys.getswitchinterval(), dict(os.environ)) == before


def test_a_module_that_fails_to_load_is_reported_once_by_whoever_needs_it():
    done = python("from dissensus.core.process import *\nwith loading_meanwhile(['absent']): import absent")
    assert done.stderr.count("ModuleNotFoundError") == 1


def test_reading_for_an_audit_does_not_wait_for_scipy(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("item,rater,rating\n1,a,1\n1,b,2\n2,a,3\n2,b,3\n")
    code = (
        "import sys, dissensus; dissensus.audit; dissensus.read(sys.argv[1]); print('scipy' in sys.modules)"
    )
    assert python(code, path).stdout == "False\n"


def test_an_audit_as_json_loads_nothing_slow_that_it_does_not_need(tmp_path):
    path = tmp_path / "ratings.csv"
    rows = (f"{item},{rater},{1 + 4 * ((item + rater) % 2)}" for item in range(60) for rater in range(6))
    path.write_text("\n".join(["item,rater,rating", *rows]))
    code = (
        "import atexit, sys, dissensus.cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    )
    done = python(code, "audit", path, "--json")
    assert done.returncode == 0 and "scipy.special" in done.stdout.split()
    assert not {"scipy.linalg", "scipy.optimize", "rich", "matplotlib"} & set(done.stdout.split())


def test_numpy_is_whole_after_tuning():
    code = "from dissensus.core.process import *; tune_for_arrays(); import scipy.special, numpy as np; "
    assert "AssertionError" in python(code + "np.testing.assert_equal(1, 2)").stderr
    assert python(code + "print('unittest' in sys.modules)").stdout == "False\n"
