import pytest

from kalender.builtin import local
from kalender.provider import Unsupported
from kalender.testing import account_context
from support.dav import ics


async def opened(path):
    return await local.open_account(local.Settings(path=path), account_context(path / "unused"))


async def test_a_new_vdir_takes_no_folder_that_is_there(tmp_path):
    (tmp_path / "buro").mkdir()
    account = await opened(tmp_path)
    for name, key in (("Büro", "a" * 32), ("../Trips!", "b" * 32), ("休暇", "c" * 32)):
        assert (await local.create_calendar(account, name, key)).name == name
    folders = {path.name for path in tmp_path.iterdir()}
    assert folders == {"buro", "buro-aaaaaa", "trips", "calendar-cccccc"}


@pytest.mark.parametrize("path", [".", "a.ics"])
async def test_a_single_calendar_gets_none_within_it(tmp_path, path):
    (tmp_path / "a.ics").write_text(ics("A"))
    with pytest.raises(Unsupported, match="single calendar"):
        await local.create_calendar(await opened(tmp_path / path), "Trips", "a" * 32)
    assert len(list(tmp_path.iterdir())) == 1
