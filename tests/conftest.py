import shutil
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from tests.support import Published, cogspan

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """As in a run. On small matrices, more threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real public cohorts and their study files, which sits beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real cohorts are not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo, run once through the real command, for every test that reads a full warehouse."""
    folder = tmp_path_factory.mktemp("demo") / "cogspan-demo"
    finished = cogspan("demo", folder)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "synthetic" in finished.stdout
    return Published(folder / "results")


@pytest.fixture
def page():
    """A page in a real browser."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_page(viewport={"width": 1500, "height": 950})
        browser.close()
