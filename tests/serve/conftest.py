from tests.api.conftest import browser, command, model, page, run, run_of  # noqa: F401
