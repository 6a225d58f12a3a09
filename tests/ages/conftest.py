import pytest

from tests.ages.synthetic import cohort, settings, train


@pytest.fixture(scope="session")
def home():
    return cohort(400)


@pytest.fixture(scope="session")
def trained(home):
    return train(home, settings())
