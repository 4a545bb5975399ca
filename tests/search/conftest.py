import pytest

from stream_hmm.search.settings import SearchSettings
from stream_hmm.search.training import train
from tests.search.logs import phased_log


@pytest.fixture(scope="session")
def trained():
    """The model and the report that default settings give on a simulated two-phase log."""
    return train(phased_log(150, seed=1), SearchSettings())
