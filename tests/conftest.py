import pytest
from hypothesis import settings

from benchmarks.harness import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share a broker, a trained model or compiled kernels, and so one process."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the project."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in $DATA")
    return DATA.resolve()
