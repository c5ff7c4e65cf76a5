import asyncio

from playwright.async_api import expect

from support.command import Command


async def test_a_backup_is_downloaded_and_the_key_changed(home, page, tmp_path_factory):
    await home.add_account("local", "mine")
    key = home.gateway.store.key.read()
    await page.get_by_role("link", name="Maintenance").click()

    async def ask_for_backup(again):
        await page.get_by_label("Passphrase", exact=True).fill("open sesame")
        await page.get_by_label("Passphrase again").fill(again)
        await page.get_by_role("button", name="Download a backup").click()

    await ask_for_backup("open sesami")
    await expect(page.get_by_role("alert")).to_contain_text("same passphrase twice")
    assert "sesam" not in await page.content()
    async with page.expect_download() as download:
        await ask_for_backup("open sesame")
    fresh = Command(tmp_path_factory.mktemp("fresh"), backup_passphrase="open sesame")
    await asyncio.to_thread(fresh, "restore", await (await download.value).path())
    assert "mine/calendar" in await asyncio.to_thread(fresh, "calendars")

    home.clock.advance(16 * 60)
    await ask_for_backup("open sesame")
    await expect(page.get_by_role("alert")).to_contain_text("log out, and in again")

    await page.get_by_role("button", name="Change the key…").click()
    await page.get_by_role("dialog").get_by_role("button", name="Change the key").click()
    await expect(page.get_by_role("status")).to_contain_text("under a new key")
    assert home.gateway.store.key.read() != key
