import pytest
from surrogates import SAMPLE


@pytest.fixture(scope="session")
def surrogate():
    from sim_bridge.surrogate.files import read_surrogate

    return read_surrogate(SAMPLE)
