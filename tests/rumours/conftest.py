import pytest

from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.training import train
from tests.rumours.invented import frame, labelled_posts


@pytest.fixture(scope="session")
def trained():
    """A model of the invented threads."""
    return train(frame(labelled_posts()), RumourSettings())[0]
