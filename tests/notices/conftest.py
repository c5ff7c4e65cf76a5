import pytest
from notices.receiver import Receiver
from sync.scene import open_scene


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
async def scene(tmp_path):
    async with open_scene(tmp_path / "home") as opened:
        yield opened
