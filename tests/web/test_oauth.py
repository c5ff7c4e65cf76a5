import asyncio
import json
import re
from subprocess import PIPE

import pytest
from sqlalchemy import select

from kalender.store.tables import metadata
from kalender.store.tables.core import tokens as token_table
from kalender.store.tables.web import oauth_clients, oauth_grants
from kalender.web import expiry
from kalender.web.oauth import clients
from kalender.web.oauth.grants import Grants

YEAR = 365 * 86_400


def error(response):
    assert response.status_code in (400, 401)
    return response.json()["error"]


@pytest.fixture
async def shared(two_processes, oauth_client):
    """A registered client, and a second process on the same database."""
    owner, other = two_processes
    await (client := oauth_client(owner)).register()
    return client, other


async def test_consent_makes_an_ordinary_access(home, client, calendars):
    work, family = calendars["me/work"].id, calendars["me/family"].id
    fields = {"name": "Helper", "last_day": "2030-03-05", f"level:{work}": "details"}
    fields |= {f"may:{work}": "change", f"level:{family}": "", f"may:{family}": "create"}
    answer = client.query(await client.consent(fields))
    assert (answer["state"], answer["iss"]) == ("a b&c", client.owner.address)
    tokens = (await client.trade(answer["code"])).json()
    access = home.gateway.accesses.authenticate(tokens["access_token"])
    assert access.name == "Helper"
    assert [(s.calendar_id, s.level, s.permissions) for s in access.shares.values()] == [
        ("me/work", "details", {"create", "change"})
    ]
    home.clock.advance(2 * 86_400)
    assert error(await client.refresh(tokens)) == "invalid_grant"
    await home.gateway.accesses.set_expiry(access, None)
    assert client.works((await client.refresh(tokens)).json())


async def test_consent_says_where_access_goes(client):
    places = {
        "https://a.example/cb": "a.example",
        "http://localhost:1/cb": "a program on this device",
        "googlechromes://a.example/cb": "whichever app or site opens googlechromes: links",
    }
    await client.register(redirect_uris=list(places))
    for uri, place in places.items():
        consent = (await client.authorize(redirect_uri=uri)).headers["location"]
        assert re.findall("<strong>(.*?)</strong>", await client.owner.text(consent)) == [place]


async def test_a_client_may_use_the_refresh_token_that_it_is_handed(client):
    await client.register(grant_types=["authorization_code"])
    assert client.works((await client.refresh(await client.tokens())).json())


async def test_denying_stores_nothing(home, client):
    answer = client.query(await client.consent({"decision": "deny"}))
    assert answer == {"error": "access_denied", "state": "a b&c", "iss": client.owner.address}
    assert home.gateway.accesses.all() == []


async def test_a_client_can_be_given_an_access_that_exists(home, client, calendars):
    access = await home.gateway.accesses.create("Helper", home.shares(["me/diary=title,private"]))
    page = await client.owner.text((await client.authorize()).headers["location"])
    assert 'value="Helper 2"' in page
    offered = re.sub(r"<[^>]*>", "", page.partition(access.id)[2])
    assert "me/diary title private" in " ".join(offered.split())
    tokens = await client.tokens(fields={"decision": "existing", "access": access.id})
    assert home.gateway.accesses.authenticate(tokens["access_token"]) == access


async def test_a_consent_page_goes_stale_and_cannot_be_edited(home, client):
    consent = (await client.authorize()).headers["location"]
    edited = consent[:60] + consent[60:80][::-1] + consent[80:]
    for address in (edited, "/consent", "/consent?request=%C3%A9"):
        assert "has expired" in await client.owner.text(address)
    assert "has expired" not in await client.owner.text(consent)
    home.clock.advance(3601)
    assert "has expired" in await client.owner.text(consent)


@pytest.mark.parametrize(
    ("params", "code"),
    [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ],
)
async def test_a_bad_request_goes_back_to_the_client(client, params, code):
    answer = client.query(await client.authorize(**params))
    assert (answer["error"], answer["state"], answer["iss"]) == (
        code,
        "a b&c",
        client.owner.address,
    )


async def test_redirects_match_exactly_but_for_a_loopback_port(client):
    registered = ["https://a.example/cb", "http://127.0.0.1:1/cb", "http://localhost", "app://x/cb"]
    await client.register(redirect_uris=registered)
    for uri in (*registered, "http://127.0.0.1:50000/cb", "http://localhost:50000"):
        answer = await client.consent(redirect_uri=uri)
        assert answer.headers["location"].startswith(uri)
        assert client.works(
            (await client.trade(client.query(answer)["code"], redirect_uri=uri)).json()
        )
    for uri in (
        *("https://a.example/cb/", "https://a.example/cb?x", "https://a.example:444/cb"),
        *("https://a.example.org/cb", "https://a.example/cb#x", "http://a.example/cb"),
        *("http://127.0.0.1:1/other", "http://localhost:1/cb", "https://127.0.0.1:1/cb", None),
    ):
        refused = await client.authorize(redirect_uri=uri)
        assert (refused.status_code, "location" in refused.headers) == (400, False), uri


async def test_unsafe_redirects_cannot_be_registered(client):
    for uri in (
        *("javascript:alert(1)", "data:text/html,x", "http://a.example/cb"),
        *("https://a.example/cb#x", "https://claude.ai@a.example/cb"),
    ):
        assert error(await client.register(redirect_uris=[uri])) == "invalid_redirect_uri", uri


async def test_a_code_needs_its_verifier_redirect_client_and_server(owner, client, oauth_client):
    code = await client.code()
    await (other := oauth_client(owner)).register()
    assert error(await client.trade(code, code_verifier="x" * 43)) == "invalid_grant"
    assert error(await client.trade(code, redirect_uri="https://a.example/")) == "invalid_request"
    assert error(await client.trade(code, client_secret="0" * 32)) == "invalid_client"
    assert error(await client.trade(code, client_id="\0")) == "invalid_client"
    assert error(await client.trade(code, **other.identity)) == "invalid_grant"
    assert error(await client.trade(code, resource="https://other.example")) == "invalid_target"
    tokens = (await client.trade(code, resource=f"{owner.address}/mcp/")).json()
    assert error(await other.refresh(tokens)) == "invalid_grant"
    assert client.works(tokens)


async def test_scopes_are_accepted_and_a_secret_may_come_by_basic(client):
    await client.register(token_endpoint_auth_method="client_secret_basic")
    client.owner.auth = tuple(client.identity.values())
    client.identity.pop("client_secret")
    tokens = await client.tokens(scope="offline_access calendar")
    assert client.works((await client.refresh(tokens, scope="calendar")).json())


async def test_a_second_use_ends_the_grant(shared):
    client, other = shared
    code = await client.code()
    tokens = (await client.trade(code, other)).json()
    assert client.works(tokens)
    assert error(await client.trade(code)) == "invalid_grant"
    assert not client.works(tokens)

    first = await client.tokens()
    second = (await client.refresh(first, other)).json()
    third = (await client.refresh(second)).json()
    assert [client.works(tokens) for tokens in (first, second, third)] == [False, False, True]
    client.owner.home.clock.advance(91)
    assert error(await client.refresh(first)) == "invalid_grant"
    assert not client.works(third)
    assert error(await client.refresh(third)) == "invalid_grant"


async def test_a_consent_sent_again_gets_a_code_of_its_own_for_the_same_access(home, client):
    async def send(**other):
        form = {"request": sealed, "decision": "new", "name": "A", "share_later": "on", "once": "1"}
        return await client.owner.submit("/consent", form | other)

    sealed, accesses = client.query(await client.authorize())["request"], home.gateway.accesses
    answers = [*await asyncio.gather(send(), send()), await send()]
    grants = [(await client.trade(client.query(each)["code"])).json() for each in answers]
    (access,) = accesses.all()
    assert [accesses.authenticate(each["access_token"]).id for each in grants] == [access.id] * 3
    assert "You have answered" in (await send(once="another tab")).text
    await accesses.revoke(access)
    assert client.query(await send())["error"] == "access_denied"


async def test_racing_processes_trade_a_code_only_once(shared):
    client, other = shared
    code = await client.code()
    answers = await asyncio.gather(*(client.trade(code, via) for via in [client.owner, other] * 4))
    assert sorted(answer.status_code for answer in answers) == [200] + [400] * 7
    assert not other.home.gateway.store.read(select(token_table))


async def test_for_90_seconds_a_refresh_gets_the_same_answer_from_any_process(shared):
    client, other = shared
    first = await client.tokens()
    answers = await asyncio.gather(*(client.refresh(first, v) for v in [client.owner, other] * 4))
    second = answers[0].json()
    assert (client.works(first), client.works(second)) == (False, True)
    third = (await client.refresh(second)).json()
    other.home.clock.advance(76)
    answers.append(await client.refresh(first, other))
    assert [answer.json() for answer in answers] == [second] * 9
    assert (await client.refresh(second, other)).json() == third
    assert client.works(third)
    other.home.clock.advance(15)
    assert error(await client.refresh(first, other)) == "invalid_grant"
    assert not client.works(third)


PARALLEL_CALLS = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
let { url, identity, tokens } = JSON.parse(process.argv[1]);
const authProvider = {
  redirectUrl: "https://assistant.example/callback",
  clientMetadata: {},
  clientInformation: () => identity,
  tokens: () => tokens,
  saveTokens: (given) => { tokens = given; },
};
const call = async () => {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  await client.callTool({ name: "list_calendars", arguments: {} });
  await client.close();
};
await Promise.all([call(), call(), call()]);
await call();
console.log(JSON.stringify(tokens));
"""


async def test_the_official_sdks_parallel_calls_keep_the_grant(
    home, client, site, node, monkeypatch
):
    tokens, sent, trade = await client.tokens(), [], Grants.trade_refresh_token
    all_three = asyncio.Barrier(3)

    async def trade_together(grants, grant, used):
        sent.append(used)
        await asyncio.wait_for(all_three.wait(), 30)
        return await trade(grants, grant, used)

    monkeypatch.setattr(Grants, "trade_refresh_token", trade_together)
    home.clock.advance(3601)
    given = json.dumps({"url": f"{site}/mcp", "identity": client.identity, "tokens": tokens})
    process = await node("--input-type=module", "-e", PARALLEL_CALLS, given, stdout=PIPE)
    assert client.works(json.loads((await process.communicate())[0]))
    assert sent == [tokens["refresh_token"]] * 3


async def test_grants_outlast_a_clock_that_ran_ahead(home, client):
    idle = await client.tokens()
    home.clock.advance(YEAR)
    await client.owner.log_in()
    code, early = await client.code(), await client.tokens()
    later = (await client.refresh(early)).json()
    home.clock.advance(-YEAR)
    assert client.works((await client.refresh(idle)).json())
    assert error(await client.trade(code)) == "invalid_grant"
    assert client.works((await client.refresh(later)).json())
    assert error(await client.refresh(early)) == "invalid_grant", "its grace does not last a year"


async def test_rotating_or_revoking_an_access_ends_its_grants(shared):
    client, other = shared
    accesses = other.home.gateway.accesses
    for end in (lambda access: accesses.issue_token(access, only=True), accesses.revoke):
        tokens = (await client.refresh(await client.tokens())).json()
        access = accesses.authenticate(tokens["access_token"])
        code = await client.code(fields={"decision": "existing", "access": access.id})
        await end(access)
        assert not client.works(tokens)
        assert error(await client.refresh(tokens)) == "invalid_grant"
        assert error(await client.trade(code)) == "invalid_grant"


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
async def test_a_client_revokes_its_grant_and_no_static_token(home, client, kind):
    tokens = await client.tokens()
    access = home.gateway.accesses.authenticate(tokens["access_token"])
    static = await home.gateway.accesses.issue_token(access)
    for token in (static, tokens[kind]):
        revoked = await client.owner.post("/revoke", data=client.identity | {"token": token})
        assert revoked.status_code == 200
    assert not client.works(tokens)
    assert error(await client.refresh(tokens)) == "invalid_grant"
    assert home.gateway.accesses.authenticate(static)


async def test_codes_and_tokens_expire_and_are_removed(home, client, monkeypatch):
    monkeypatch.setattr(expiry, "EXPIRED_KEPT", 0)
    code, tokens = await client.code(), await client.tokens()
    home.clock.advance(301)
    assert error(await client.trade(code)) == "invalid_grant"
    home.clock.advance(3300)
    assert not client.works(tokens)
    home.clock.advance(89 * 86_400)
    tokens = (await client.refresh(tokens)).json()
    assert client.works(tokens)
    home.clock.advance(90 * 86_400)
    assert error(await client.refresh(tokens)) == "invalid_grant"
    await client.owner.log_in()
    await client.code()
    assert [len(home.gateway.store.read(select(t))) for t in (oauth_grants, token_table)] == [1, 1]


async def test_registration_cannot_fill_the_database(shared, oauth_client, monkeypatch):
    monkeypatch.setattr(clients, "MOST_UNAPPROVED", 5)
    client, other = shared
    store, flood = other.home.gateway.store, oauth_client(other)
    tokens = await client.tokens()
    assert error(await flood.register(client_name="x" * 5000)) == "invalid_client_metadata"
    for _ in range(12):
        assert (await flood.register(software_id="x" * 100_000)).status_code == 201
    assert len(store.read(select(oauth_clients))) == 6
    assert len(str(store.read(select(oauth_clients)))) < 3000
    other.home.clock.advance(31 * 86_400)
    assert error(await flood.trade("x")) == "invalid_client"
    for _ in range(5):
        await flood.register()
    other.home.clock.advance(-31 * 86_400)
    await flood.register()
    assert error(await flood.trade("x")) == "invalid_grant", "it is known, whatever the clock did"
    assert client.works((await client.refresh(tokens)).json())


async def test_the_database_holds_no_secret(home, owner, client):
    code, link = await client.code(), await owner.link_key()
    tokens = (await client.refresh((await client.trade(code)).json())).json()
    stored = str([home.gateway.store.read(select(table)) for table in metadata.sorted_tables])
    secrets = [code, link, tokens["access_token"], *tokens["refresh_token"].split(".")]
    secrets += [client.identity["client_secret"], *owner.cookies.values()]
    assert "assistant.example" in stored
    assert not [secret for secret in secrets if secret in stored]
