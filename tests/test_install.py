"""The package as a user installs it."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_the_wheel_installs_the_program_and_the_types(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    run(sys.executable, "-m", "venv", "env")
    run(tmp_path / "env/bin/pip", "install", "--quiet", ROOT)
    arguments = (ROOT / "examples/frozen-lake.csv", "reward", "shaped", "--gamma", "0.99")
    assert run(tmp_path / "env/bin/bellmap", "compare", *arguments).startswith(b"Equivalent")
    assert list(tmp_path.glob("env/lib/*/site-packages/bellmap/py.typed"))
