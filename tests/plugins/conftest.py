import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Install a package into a folder of its own, and give the environment in which Python finds it."""

    def run(package):
        site = tmp_path_factory.mktemp("site")
        options = ["--quiet", "--offline", "--no-deps", "--no-cache", "--python", sys.executable, "--target", site]
        subprocess.run(["uv", "pip", "install", *options, package], check=True, cwd=site)
        return {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(site)])}

    return run


@pytest.fixture(scope="session")
def proverbs(install):
    return install(Path(__file__).parent / "package")
