"""Logging in with a browser and PKCE, and the connection that a login opens."""

import base64
import hashlib
import secrets
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import httpx

from kalender.provider import AccountContext, Credentials, Login, LoginRequired, ProviderError
from kalender.provider.http import BearerAuth, check_available, new_client, send
from kalender_google.settings import Settings

_PREFIX = "https://www.googleapis.com/auth/"
LIST_CALENDARS = _PREFIX + "calendar.calendarlist.readonly"
READ_EVENTS = _PREFIX + "calendar.events.readonly"
WRITE_EVENTS = _PREFIX + "calendar.events"
FREE_BUSY = _PREFIX + "calendar.events.freebusy"
MAKE_CALENDARS = _PREFIX + "calendar.app.created"
"""The narrowest scope that makes one. It reaches no calendar that this app did not make."""

_REFUSALS = {
    "invalid_grant": "the login has expired or was revoked (it lasts only 7 days while your "
    "Google app's publishing status is Testing)",
    "invalid_client": "Google does not accept the client_id and client_secret",
    "deleted_client": "the OAuth client was deleted at Google",
    "unauthorized_client": "the login was made with another OAuth client",
    "admin_policy_enforced": "the Workspace administrator does not allow this app",
    "access_denied": "access was refused on Google's login page (while your Google app's "
    "publishing status is Testing, only its listed test users can log in)",
}


class Connection:
    """One account's HTTP client, which keeps its access token fresh."""

    def __init__(self, settings: Settings, context: AccountContext) -> None:
        self._read_only = settings.read_only
        self._auth = BearerAuth(context, partial(_refresh, settings))
        # Google packs its answers only for a user agent that has "gzip" in its name.
        self._client = new_client(auth=self._auth, headers={"user-agent": "kalender (gzip)"})

    def granted(self, scope: str) -> bool:
        return scope in self._auth.credentials.get("scope", "").split()

    @property
    def may_write(self) -> bool:
        return self.granted(WRITE_EVENTS) and not self._read_only

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: str | None
    ) -> httpx.Response:
        request = self._client.build_request(method, url, headers=headers, content=body)
        return await send(self._client, request)

    async def close(self) -> None:
        await self._client.aclose()


def begin(settings: Settings, redirect_uri: str) -> Login:
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(64)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    query = {
        "client_id": settings.client_id,
        "redirect_uri": redirect_uri,
        "response_type": "code",
        "scope": " ".join(_scopes(settings)),
        "state": state,
        "code_challenge": challenge.rstrip(b"=").decode(),
        "code_challenge_method": "S256",
        # Without both, a second login brings no refresh token.
        "access_type": "offline",
        "prompt": "consent",
    }
    url = httpx.URL(settings.auth_url).copy_merge_params(query)
    return Login(url=str(url), state=(state, verifier, redirect_uri))


async def finish(settings: Settings, login: Login, redirect: Mapping[str, str]) -> Credentials:
    state, verifier, redirect_uri = login.state
    if not secrets.compare_digest(redirect.get("state", "").encode(), state.encode()):
        raise LoginRequired("that address does not belong to this login, or is cut short")
    if "code" not in redirect:
        reason = redirect.get("error", "")
        raise LoginRequired(_REFUSALS.get(reason, "Google sent no code: try the login again"))
    grant = {
        "grant_type": "authorization_code",
        "code": redirect["code"],
        "code_verifier": verifier,
        "redirect_uri": redirect_uri,
    }
    credentials = await _trade(settings, grant, {"scope": " ".join(_scopes(settings))})
    if "refresh_token" not in credentials:
        raise LoginRequired("Google granted no lasting access: try the login again")
    granted = credentials["scope"].split()
    if LIST_CALENDARS not in granted or {READ_EVENTS, WRITE_EVENTS}.isdisjoint(granted):
        raise LoginRequired("log in again, and tick the boxes for calendars and for events")
    return credentials


async def _refresh(settings: Settings, old: Credentials) -> Credentials:
    if "refresh_token" not in old:
        raise LoginRequired("nobody has logged in yet")
    grant = {"grant_type": "refresh_token", "refresh_token": old["refresh_token"]}
    return await _trade(settings, grant, old)


def _scopes(settings: Settings) -> list[str]:
    scopes = [LIST_CALENDARS, READ_EVENTS if settings.read_only else WRITE_EVENTS]
    if settings.route == "api":
        scopes += [FREE_BUSY] if settings.read_only else [FREE_BUSY, MAKE_CALENDARS]
    return scopes


async def _trade(settings: Settings, grant: Mapping[str, str], old: Credentials) -> Credentials:
    """Ask for tokens. What the answer leaves out, as a refresh does its own token, stays."""
    form = {
        **grant,
        "client_id": settings.client_id,
        "client_secret": settings.client_secret.get_secret_value(),
    }
    async with new_client() as client:
        response = await send(client, client.build_request("POST", settings.token_url, data=form))
    check_available(response)
    try:
        answer: dict[str, Any] = response.json()
        if answer.get("error") == "invalid_grant" and "code" in grant:
            raise LoginRequired("the code has expired or was used already: try the login again")
        if answer.get("error") in _REFUSALS:
            raise LoginRequired(_REFUSALS[answer["error"]])
        return {
            **old,
            **{key: answer[key] for key in ("refresh_token", "scope") if answer.get(key)},
            "access_token": answer["access_token"],
            "expires_at": str(int(time.time() + answer["expires_in"])),
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ProviderError(f"Google gave no token (HTTP {response.status_code})") from None
