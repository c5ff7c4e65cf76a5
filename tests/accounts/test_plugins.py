from dataclasses import replace

import pytest

from kalender.accounts.plugins import PluginError, import_plugin, installed, load
from kalender.provider import Capabilities, Event, EventRef, Listing, ProviderInfo, Window, hookimpl
from support.home import BERLIN, MONDAY, open_home
from support.toy import Settings, Toy


class WithoutScope(Toy):
    @hookimpl
    async def delete_event(self, calendar, ref, version, notify): ...


class WithDefaultVersion(Toy):
    @hookimpl
    async def delete_event(self, calendar, ref, scope, notify, version=None): ...


class WithoutNotify(Toy):
    @hookimpl
    async def create_event(self, calendar, fields, key): ...


class NotAsync(Toy):
    @hookimpl
    def list_calendars(self): ...


class Misspelt(Toy):
    @hookimpl
    async def list_event(self): ...


class WithoutEvents(Toy):
    list_events = None


class WithoutRestore(Toy):
    restore_event = None


class FromTheFuture(Toy):
    @hookimpl
    async def describe(self):
        return ProviderInfo(name="toy", api_version=2, settings=Settings)


@pytest.mark.parametrize(
    ("plugin", "why"),
    [
        (WithoutScope, "delete_event leaves out scope"),
        (WithDefaultVersion, "delete_event leaves out version"),
        (WithoutNotify, "create_event leaves out notify"),
        (NotAsync, "list_calendars is not async"),
        (Misspelt, "list_event"),
        (WithoutEvents, "lacks the hooks list_events"),
        (
            WithoutRestore,
            "plugin toy has a bug.*declares restore but lacks the hooks restore_event",
        ),
        (FromTheFuture, "plugin API 2"),
    ],
)
async def test_an_unsafe_plugin_is_refused_at_load(plugin, why):
    with pytest.raises(PluginError, match=why):
        await load(plugin())


@pytest.mark.parametrize(
    ("flag", "why"),
    [
        ("exports", "lacks the hooks export_event"),
        ("imports", "lacks the hooks import_event"),
        ("native_format", "lacks the hooks export_event, import_event"),
        ("move", "lacks the hooks move_event"),
        ("propose", "respond_to_event leaves out proposal"),
    ],
)
async def test_a_flag_without_its_hook_or_argument_is_refused_at_load(flag, why):
    class Boasting(Toy):
        @hookimpl
        async def describe(self):
            flags = Capabilities(**{flag: True})
            return ProviderInfo(name="toy", api_version=1, settings=Settings, capabilities=flags)

    with pytest.raises(PluginError, match=why):
        await load(Boasting())


async def test_every_installed_provider_loads_under_its_own_name():
    assert {"local", "feed", "caldav", "icloud", "google", "microsoft"} <= installed().keys()
    for name in installed():
        assert (await load(import_plugin(name))).info.name == name


def test_a_missing_provider_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("kalender.accounts.plugins.installed", dict)
    with pytest.raises(PluginError, match=r"install .*/plugins/kalender-google"):
        import_plugin("google")


async def test_a_broken_plugin_costs_only_its_own_calendars(home):
    good, _ = await Toy().join(home, "good"), await Toy().join(home, "bad")
    good["work"].add("Standup")
    name = (await home.assistant("good=title", "bad=title")).name
    upgraded = {"good": good, "bad": FromTheFuture()}
    async with open_home(home.path, start=MONDAY, extra_plugins=upgraded) as later:
        answer = await later.connected(name).get_availability(from_="2030-03-04", to="2030-03-04")
    assert [entry["title"] for entry in answer["events"]] == ["Standup"]
    assert [source["status"] for source in answer["sources"]] == ["failed", "ok"]


async def test_a_calendar_whose_flags_lack_their_hooks_is_not_used(home):
    toy = await WithoutRestore(restore=False).join(home)
    toy.can = replace(toy.can, restore=True)
    home.clock.advance(61)
    assert "declares restore but lacks" in await trouble(home)


@pytest.mark.parametrize(
    ("result", "what"),
    [
        (KeyError("Secret title"), "raised KeyError"),
        ([], "returned a list"),
        (Listing(("an event",)), "returned a Listing"),
        (Listing((Event(ref=EventRef("a"), start="today", end=None),)), "returned an event"),
    ],
)
async def test_a_plugins_bug_is_reported_with_its_hook(home, result, what):
    async def faulty(call):
        if isinstance(result, Exception):
            raise result
        return result

    (await Toy().join(home)).on("list_events", faulty)
    told = await trouble(home)
    assert told.startswith("the plugin toy has a bug")
    assert f"its hook list_events {what}" in told
    assert "Secret" not in told


async def trouble(home):
    accounts, window = home.gateway.accounts, Window(MONDAY, MONDAY.replace(day=9), BERLIN)
    (reading,) = await accounts.read(accounts.directory.calendars(), window)
    return reading.trouble
