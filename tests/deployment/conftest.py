import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests import kit


@pytest.fixture(scope="session")
def public():
    """A folder that another user can enter."""
    with tempfile.TemporaryDirectory(prefix="copytaster-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def image(public):
    """The environment of one of the Dockerfile's targets, made by its own install step."""
    if sys.platform != "linux":
        pytest.skip("the images are for Linux")
    # The system's Python is the one that another user can run.
    pythons = [shutil.which("python3", path="/usr/bin"), sys.executable]
    check = "import sys; sys.exit(sys.version_info < (3, 11))"
    python = next(path for path in pythons if path and not subprocess.run([path, "-c", check]).returncode)
    variables = os.environ | {"UV_PYTHON": python, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    @cache
    def make(target):
        (step,) = re.findall(rf"AS {target}-environment\nRUN (.*)", (kit.ROOT / "Dockerfile").read_text())
        step = step.replace("/opt/copytaster", str(public / target))
        subprocess.run(step, shell=True, cwd=kit.ROOT, env=variables, check=True)
        return public / target

    return make
