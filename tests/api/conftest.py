import pytest

import ganstack
from ganstack.cli import main
from tests.support.browser import browser, page  # noqa: F401
from tests.support.models import run_of  # noqa: F401


@pytest.fixture(scope="session")
def run(run_of):  # noqa: F811
    return run_of("stackgan2")


@pytest.fixture(scope="session")
def model(run):
    return ganstack.load(run, gpu=-1)


@pytest.fixture
def command(capsys):
    """Runs the command line, checks its exit status, and returns what it printed."""

    def call(*arguments, status=0):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return call
