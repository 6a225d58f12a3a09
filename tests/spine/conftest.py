import pytest

from tests.spine.small_study import SmallStudy


@pytest.fixture
def study(tmp_path):
    return SmallStudy(tmp_path)
