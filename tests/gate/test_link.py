from datetime import UTC, date, datetime

import httpx
import vobject

from kalender.actions.owner.accesses import configure, create_link, parse_mask
from kalender.gate.masks import EVERY
from kalender.provider import ProviderError
from support.home import MONDAY, open_home
from support.toy import MEETING, Toy, codes, week


async def linked(home, address, *shares, **window):
    accesses = home.gateway.accesses
    access = accesses.named((await home.assistant(*shares)).name)
    await configure(accesses, access, **window)
    return access, await create_link(accesses, access, address)


def events(response):
    """As vobject reads them, which shares no code with the writer."""
    assert response.headers["content-type"] == "text/calendar; charset=utf-8"
    return vobject.readOne(response.text).vevent_list


async def test_the_feed_has_what_the_access_sees(home):
    toy = await Toy("home", "work").join(home)
    title = "Plan; a\\, b\\nEND:VEVENT ü" + "x" * 80
    more = ('ATTENDEE;CN="Doe; J":mailto:j@example.test', "DESCRIPTION:<p>One</p><p>Two</p>")
    toy["work"].add(title, "20300305T090000", None, *MEETING, *more)
    toy["work"].add("Lawyer", "20300306T090000", None, "LOCATION:Court")
    toy["home"].add("Trip", "20300307", "20300309", "TRANSP:TRANSPARENT")
    toy["home"].add("Gym", "20300325T090000", None, "RRULE:FREQ=WEEKLY;COUNT=2")
    toy["home"].add("Long ago", "20300115T090000")
    toy["home"].add("Far off", "20310401T090000")
    async with home.served() as address, httpx.AsyncClient() as http:
        access, url = await linked(home, address, "toy/work=details", "toy/home=busy")
        await home.gateway.accesses.set_masks(access, {EVERY: parse_mask(words=["lawyer"])})
        response = await http.get(url)
    plan, *busy = events(response)
    assert plan.summary.value == "Plan; a, b\nEND:VEVENT ü" + "x" * 80
    assert plan.description.value == "One\nTwo"
    assert [(a.value, a.params.get("CN")) for a in plan.attendee_list] == [
        ("mailto:bob@example.test", None),
        ("mailto:j@example.test", ["Doe; J"]),
    ]
    assert [(e.summary.value, e.dtstart.value, e.transp.value) for e in busy] == [
        ("Busy", datetime(2030, 3, 6, 8, tzinfo=UTC), "OPAQUE"),
        ("Busy", date(2030, 3, 7), "TRANSPARENT"),
        ("Busy", datetime(2030, 3, 25, 8, tzinfo=UTC), "OPAQUE"),
        ("Busy", datetime(2030, 4, 1, 7, tzinfo=UTC), "OPAQUE"),
    ]
    assert busy[1].dtend.value == date(2030, 3, 9)
    assert len({event.uid.value for event in (plan, *busy)}) == 5
    assert "Court" not in response.text


async def test_a_link_is_stable_logged_and_no_token(home):
    toy = await Toy().join(home)
    toy["work"].add("One")
    accesses = home.gateway.accesses
    async with home.served() as address, httpx.AsyncClient() as http:
        access, url = await linked(home, address, "toy=busy")
        first = await http.get(url)
        home.clock.advance(7200)
        unchanged = {"If-None-Match": first.headers["etag"]}
        assert (await http.get(url, headers=unchanged)).status_code == 304
        toy["work"].add("Two")
        home.clock.advance(61)
        uids = [event.uid.value for event in events(await http.get(url, headers=unchanged))]
        assert (len(set(uids)), events(first)[0].uid.value in uids) == (2, True)

        toy["work"]["broken.ics"] = b"nonsense"
        home.clock.advance(61)
        assert (await http.get(url)).status_code == 503
        del toy["work"]["broken.ics"]
        toy.fail("list_events", ProviderError("a secret reason"), times=99)
        home.clock.advance(61)
        down = await http.get(url)
        assert (down.status_code, "secret" in down.text) == (503, False)
        logged = [(call.tool, call.outcome) for call in home.gateway.log.calls()]
        assert logged == [("link", "unavailable")] * 2 + [("link", "ok")] * 3

        secret = url.rpartition("/")[2].removesuffix(".ics")
        as_token = {"Authorization": f"Bearer {secret}"}
        assert (await http.post(f"{address}/mcp", headers=as_token, json={})).status_code == 401
        token = await accesses.issue_token(access)
        assert (await http.get(url.replace(secret, token))).status_code == 404
        newer = await create_link(accesses, access, address)
        assert (await http.get(url)).status_code == 404
        await accesses.set_expiry(access, home.clock() - 1)
        assert (await http.get(newer)).status_code == 404


async def test_a_link_does_not_read_itself(home):
    (await Toy().join(home))["work"].add("Mine")
    assistant, accesses = await home.assistant("toy=title"), home.gateway.accesses
    async with home.served() as address, httpx.AsyncClient() as http:
        url = await create_link(accesses, accesses.named(assistant.name), address)
        await home.add_account("feed", "echo", url=url)
        await home.reshare(assistant, "toy=title", "echo=title")
        home.clock.advance(61)
        assert (await http.get(url)).text.count("SUMMARY:Mine") == 1
    assert len(home.gateway.log.calls()) == 2, "one fetch to add the account, and this one"


async def test_two_homes_find_time_for_both(home, tmp_path):
    (await Toy().join(home))["work"].add("Alex's", "20300305T090000", "20300305T110000")
    async with home.served() as address, open_home(tmp_path / "sam", start=MONDAY) as sams:
        _, url = await linked(home, address, "toy=busy", ahead="2d")
        (await Toy().join(sams))["work"].add("Sam's", "20300305T120000")
        (alex,) = await sams.add_account("feed", "alex", url=url)
        await sams.gateway.accounts.directory.customise(alex, of="Alex")
        assistant = await sams.assistant("toy=title", "alex=title")
        assert [(e["title"], e.get("of")) for e in await week(assistant)] == [
            ("Busy", "Alex"),
            ("Sam's", None),
        ]
        free = {"minutes": 60, "hours": "09:00-14:00", "people": ["Alex"]}
        found = await assistant.get_availability(from_="2030-03-05", to="2030-03-07", free=free)
    # From the sixth on, Alex's time is beyond the link's window.
    assert [(slot["start"][8:16], slot["end"][11:16]) for slot in found["free_slots"]] == [
        ("05T11:00", "12:00"),
        ("05T13:00", "14:00"),
    ]
    assert "slots_uncertain" in codes(found)
