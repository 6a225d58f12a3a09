from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real public cohorts and their study files, which sits beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real cohorts are not beside the checkout")
    return SHARED
