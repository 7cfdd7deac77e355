import pytest

from mxonnx_legacy import _converters


@pytest.fixture(autouse=True)
def _forget_registrations():
    """They last for the process, and would override the built-ins in other tests."""
    yield
    _converters._REGISTERED.clear()
