from tests.metrics.conftest import classifier, run  # noqa: F401
