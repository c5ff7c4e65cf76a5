import pytest
from sync.scene import open_scene


@pytest.fixture
async def scene(tmp_path):
    async with open_scene(tmp_path / "home") as opened:
        yield opened


@pytest.fixture
async def life(scene):
    return await scene.service("life")


@pytest.fixture
async def work(scene):
    return await scene.service("work")
