from kalender.store import StoreError
from support.toy import Toy


async def test_a_renewed_token_is_saved_although_the_database_is_busy_at_first(home, monkeypatch):
    toy = await Toy().join(home, credentials={"token": "old"})
    store, seen = home.gateway.store, []

    async def locked(*_):
        monkeypatch.undo()
        raise StoreError("database is locked")

    async def refresh(credentials):
        seen.append(credentials["token"])
        return {"token": "new"}

    monkeypatch.setattr(store, "write", locked)
    for _ in range(2):
        await toy.context.renew(refresh)
    assert seen == ["old", "new"]
