import httpx
import pytest
from mcp.shared.exceptions import MCPError
from prometheus_client.parser import text_string_to_metric_families

from kalender.sync import manage
from kalender.sync.rules import Rules
from kalender.web.app import create_app
from support.home import HOUR, MONDAY, open_home

TOKEN = "a token for Prometheus"


async def scrape(home, token=TOKEN):
    transport = httpx.ASGITransport(create_app(home.gateway, "http://localhost"))
    async with httpx.AsyncClient(transport=transport, base_url="http://container:8765") as client:
        return await client.get("/metrics", headers={"authorization": f"Bearer {token}"})


async def samples(home):
    text = (await scrape(home)).raise_for_status().text
    assert "planted" not in text
    return {
        (sample.name.removeprefix("kalender_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


async def test_only_its_own_token_opens_it(home):
    assert (await scrape(home)).status_code == 404
    async with open_home(home.path, metrics_token=" ") as server:
        assert (await scrape(server, "")).status_code == 404
    token = await home.token(await home.assistant())
    async with open_home(home.path, metrics_token=TOKEN) as server:
        assert (await scrape(server, token)).status_code == 401
        assert (await scrape(server)).status_code == 200


async def test_what_other_processes_did_is_counted(tmp_path, database_url):
    options = {"start": MONDAY, "database_url": database_url, "calls_per_minute": 5}
    async with open_home(tmp_path, metrics_token=TOKEN, **options) as server:
        await server.add_account("local", "used")
        await server.add_account("local", "idle")
        async with open_home(tmp_path, **options) as other:
            name = 'say "hi" \\'
            assistant = await other.assistant("used=details,create", name=name)
            for tool in ("planted one", "planted two"):
                with pytest.RaisesGroup(MCPError, flatten_subgroups=True):
                    await assistant.result(tool)
            await assistant.create_event(title="planted", **HOUR)
            for _ in range(2):
                await assistant.search_events(query="planted")
            await assistant.refusal("list_calendars")
        found = await samples(server)
        assert {key[2:]: n for key, n in found.items() if key[:2] == ("calls_total", name)} == {
            ("invalid_argument", "unknown"): 2,
            ("ok", "create_event"): 1,
            ("ok", "search_events"): 2,
            ("rate_limited", "list_calendars"): 1,
        }
        assert found["call_duration_seconds_bucket", name, "+Inf", "search_events"] == 2
        assert found["call_duration_seconds_sum", name, "search_events"] > 0
        read = "account_last_success_timestamp_seconds"
        assert MONDAY.timestamp() < found[read, "used"] < server.clock()
        assert (found[read, "idle"], found["ready",], found["pending_changes",]) == (0, 1, 0)

        await server.gateway.accesses.revoke(server.gateway.accesses.named(name))
        assert not [key for key in await samples(server) if name in key]


async def test_syncs_and_waiting_requests(home):
    (source,), (target,) = [await home.add_account("local", name) for name in ("a", "b")]
    assistant = await home.assistant("a=details,create")
    await home.gateway.accesses.set_ask(home.gateway.accesses.named(assistant.name), "always")
    await assistant.refusal("create_event", title="planted", **HOUR)
    await manage.add(home.gateway.accounts, source, target, Rules())
    success = ("sync_last_success_timestamp_seconds", "a/calendar", "b/calendar")
    async with open_home(home.path, clock=home.clock, metrics_token=TOKEN) as server:
        assert (await samples(server))[success] == 0
        await manage.run(home.gateway.accounts, *manage.find(home.gateway.accounts))
        found = await samples(server)
    assert (found[success] > MONDAY.timestamp(), found["pending_changes",]) == (True, 1)
