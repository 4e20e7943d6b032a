import pytest

from corpusmill.config.home import Home
from tests.conftest import Command


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """The command, on a folder in which the demo has run once. `first` is that run."""
    home = Home.find(tmp_path_factory.mktemp("demo") / "data")
    command = Command(home)
    command.home, command.first = home, command("demo", cwd=home.root.parent)
    return command
