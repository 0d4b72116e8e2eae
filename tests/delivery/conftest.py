import pytest

from tests.support.county import Store


@pytest.fixture(params=["gpkg", "gdb", "schema"])
def anywhere(request, shared_db):
    return Store(request.param, shared_db)


@pytest.fixture(params=["gpkg", "schema"])
def engine(request, shared_db):
    return Store(request.param, shared_db)


@pytest.fixture
def files():
    return Store("gpkg", None)
