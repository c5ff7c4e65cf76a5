"""Links whose access is given a subscription that leads back to them."""

import httpx

from kalender.actions.owner.accesses import create_link
from support.home import MONDAY, open_home
from support.toy import Toy, week


async def linked(home, address, title):
    (await Toy().join(home))["work"].add(title)
    assistant = await home.assistant("toy=title")
    accesses = home.gateway.accesses
    return assistant, await create_link(accesses, accesses.named(assistant.name), address)


async def test_a_link_does_not_read_itself(home, site):
    assistant, url = await linked(home, site, "Mine")
    await home.add_account("feed", "echo", url=url)
    await home.reshare(assistant, "toy=title", "echo=title")
    home.clock.advance(61)
    async with httpx.AsyncClient() as http:
        assert (await http.get(url)).text.count("SUMMARY:Mine") == 1
    assert len(home.gateway.log.calls()) == 2, "one fetch to add the account, and this one"


async def test_a_link_of_only_another_persons_link_can_be_subscribed_to(home, site):
    _, sams = await linked(home, site, "Theirs")
    (feed,) = await home.add_account("feed", "sam", url=sams)
    await home.gateway.accounts.directory.customise(feed, of="Sam")
    accesses = home.gateway.accesses
    passed_on = await accesses.create("passed on", home.shares(["sam=title"]))
    await home.add_account("feed", "third", url=await create_link(accesses, passed_on, site))
    assert [event["title"] for event in await week(await home.assistant("third=title"))] == [
        "Theirs"
    ]


async def test_two_homes_share_each_others_links_back(home, site, tmp_path):
    async with open_home(tmp_path / "sam", start=MONDAY) as sams, sams.served() as other:
        mine, my_url = await linked(home, site, "Mine")
        theirs, their_url = await linked(sams, other, "Theirs")
        for each, assistant, url in (home, mine, their_url), (sams, theirs, my_url):
            (feed,) = await each.add_account("feed", "partner", url=url)
            await each.gateway.accounts.directory.customise(feed, of="Partner")
            await each.reshare(assistant, "toy=title", "partner=title")
        home.clock.advance(61)
        sams.clock.advance(61)
        assert sorted(event["title"] for event in await week(theirs)) == ["Mine", "Theirs"]
        async with httpx.AsyncClient() as http:
            feed = (await http.get(my_url)).text
    assert (feed.count("SUMMARY:Mine"), feed.count("SUMMARY:Theirs")) == (1, 1)
