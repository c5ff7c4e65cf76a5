import pytest

from kalender.errors import OwnerError
from kalender.web.app import create_app

PUBLIC = "https://kalender.example"
PATHS = [
    *("/", "/login", "/mcp", "/mcp/v1", "/static/base.css", "/nowhere"),
    *("/token", "/register", "/authorize", "/.well-known/oauth-authorization-server"),
]


async def statuses(visitor, method="GET", **options):
    return {(await visitor.request(method, path, **options)).status_code for path in PATHS}


async def test_foreign_hosts_and_origins_are_refused_everywhere(home, visitor):
    stranger = visitor(home, PUBLIC)
    for host in (
        "other.example",
        "localhost.other.example",
        "kalender.example:8443",
        "a@localhost",
    ):
        assert await statuses(stranger, headers={"host": host}) == {421}
    assert "port" in (await stranger.get("/", headers={"host": "kalender.example:8443"})).text
    for origin in ("null", "https://other.example", "http://kalender.example", f"{PUBLIC}.org"):
        assert await statuses(stranger, headers={"origin": origin}) == {403}
    for host in ("Kalender.example", "kalender.example:443", "localhost:1", "[::1]:8765"):
        assert not await statuses(stranger, headers={"host": host, "origin": PUBLIC}) & {403, 421}


async def test_a_probe_may_name_a_pod_or_container(stranger):
    for host in ("10.1.2.3:8765", "kalender:8765", ""):
        assert (await stranger.get("/healthz", headers={"host": host})).status_code == 200
    foreign = {"origin": "https://other.example"}
    assert (await stranger.get("/healthz", headers=foreign)).status_code == 403


async def test_a_request_over_a_megabyte_is_refused_everywhere(stranger):
    async def chunks():
        for _ in range(11):
            yield b"x" * 100_000

    assert await statuses(stranger, "POST", content=b"x" * 1_000_001) == {413}
    for path in PATHS:
        assert (await stranger.post(path, content=chunks())).status_code == 413
    assert 413 not in await statuses(stranger, "POST", content=b"x" * 1_000_000)


async def test_pages_allow_no_script_frame_or_cache(owner):
    for path in ("/", "/login?key=x", "/accesses/none"):
        headers = (await owner.get(path)).headers
        policy = headers["content-security-policy"].split("; ")
        assert {"default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"} < set(policy)
        assert headers["cache-control"] == "no-store"


async def test_a_failing_database_answers_503_without_its_cause(home, owner, client, capsys):
    with home.gateway.store.engine.connect() as db:
        for table in ("owner_keys", "oauth_clients", "tokens", "facts"):
            db.exec_driver_sql(f"ALTER TABLE {table} RENAME TO lost_{table}")
    for response in (
        await owner.get("/", headers={"accept": "text/html"}),
        await owner.post("/login", data={"key": "x"}),
        await owner.get("/healthz"),
        await owner.post("/mcp", headers={"authorization": "Bearer x"}),
        await client.trade("x"),
        await client.register(),
    ):
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")
        assert "table" not in response.text
    assert "no such table" in capsys.readouterr().err


async def test_behind_a_proxy_the_public_url_is_the_address(home, visitor):
    owner = visitor(home, PUBLIC)
    cookie = (await owner.log_in()).headers.get_list("set-cookie")[0]
    assert cookie.startswith("__Host-")
    assert {"Secure", "HttpOnly", "SameSite=lax"} < set(cookie.split("; "))
    rewritten = {"host": "127.0.0.1:8765"}
    challenge = (await owner.post("/mcp/v1", headers=rewritten)).headers["www-authenticate"]
    metadata = f"{PUBLIC}/.well-known/oauth-protected-resource/mcp/v1"
    assert challenge == f'Bearer resource_metadata="{metadata}"'
    described = (await owner.get(metadata, headers=rewritten)).json()
    assert described["resource"] == f"{PUBLIC}/mcp/v1"
    assert described["authorization_servers"] == [PUBLIC]


async def test_on_loopback_the_metadata_has_the_name_that_the_client_used(stranger):
    metadata = await stranger.get("http://localhost:8765/.well-known/oauth-authorization-server")
    assert metadata.json()["issuer"] == "http://localhost:8765"
    assert metadata.json()["token_endpoint"] == "http://localhost:8765/token"


async def test_a_public_url_with_a_path_is_explained(home):
    with pytest.raises(OwnerError, match="root of its host"):
        create_app(home.gateway, f"{PUBLIC}/calendar")


async def test_only_the_clients_routes_answer_cors_and_only_to_pages_that_may_call(stranger):
    async def open_to(origin, **more):
        asks = {"access-control-request-method": "POST", "origin": origin, **more}
        answers = {path: await stranger.options(path, headers=asks) for path in PATHS}
        return {path for path, r in answers.items() if "access-control-allow-origin" in r.headers}

    described = "/.well-known/oauth-authorization-server"
    assert await open_to("http://localhost:6274") == {
        "/mcp",
        "/mcp/v1",
        "/token",
        "/register",
        described,
    }
    assert await open_to("https://other.example") == set()
    assert await open_to("http://localhost:6274", host="rebound.example") == set()
