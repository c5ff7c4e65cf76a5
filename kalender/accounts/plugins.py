"""Finding providers by entry point, and refusing those that could do harm."""

import inspect
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import EntryPoint, entry_points, version
from typing import cast

import pluggy

from kalender.provider import API_VERSION, Capabilities, Hooks, ProviderError, ProviderInfo


@dataclass(frozen=True)
class InstallHint:
    distributions: tuple[str, ...]
    """The provider's own comes last."""
    domains: tuple[str, ...] = ()
    """Those of the mail addresses that need it."""


INSTALL_HINTS = {
    "caldav": InstallHint(("kalender-caldav",)),
    "google": InstallHint(("kalender-google",), ("gmail.com", "googlemail.com")),
    "icloud": InstallHint(
        ("kalender-caldav", "kalender-icloud"), ("icloud.com", "me.com", "mac.com")
    ),
    "microsoft": InstallHint(
        ("kalender-microsoft",),
        ("outlook.*", "hotmail.*", "live.*", "msn.com", "*.onmicrosoft.com"),
    ),
}
"""The project's own plugins. The only place where the host names a provider."""

_REQUIRED_HOOKS = ("describe", "open_account", "list_calendars", "list_events")
_HOOKS_OF_FLAGS = {
    "write": ("get_event", "create_event", "update_event", "delete_event", "snapshot_event"),
    "restore": ("snapshot_event", "restore_event"),
    "edit_recurrence": ("list_exceptions", "update_event"),
    "respond": ("get_event", "respond_to_event"),
    "silent_response": ("get_event", "respond_to_event"),
    "propose": ("respond_to_event",),
    "own_reminders": ("update_event",),
    "exports": ("export_event",),
    "imports": ("import_event",),
    "native_format": ("export_event", "import_event"),
    "move": ("move_event",),
    "free_busy": ("free_busy",),
}
# pluggy lets an implementation ignore an argument. Ignoring one of these would silently delete a
# series, overwrite someone's edit or mail people.
_VITAL_ARGUMENTS = {"scope", "version", "notify", "exceptions"}
_ARGUMENTS_OF_FLAGS = {
    "propose": ("respond_to_event", "proposal"),
    "native_format": ("import_event", "native"),
}


class PluginError(ProviderError):
    """A provider is missing, broken or unsafe."""


class PluginBug(PluginError):
    """A hook raised or returned what it must not, so nothing is known of its work."""


@dataclass(frozen=True)
class Provider:
    """One loaded plugin. Hooks are called with keyword arguments."""

    info: ProviderInfo
    hooks: Hooks
    implemented: frozenset[str]

    def contradiction(self, can: Capabilities) -> str:
        """Which of these flags lacks a hook that it needs, or an empty string."""
        needs = {flag: hooks for flag, hooks in _HOOKS_OF_FLAGS.items() if getattr(can, flag)}
        if can.write and "recurrence" in can.fields:
            needs["recurrence"] = ("list_exceptions",)
        if self.info.login_methods:
            needs["login_methods"] = ("begin_login", "finish_login")
        if self.info.creates_calendars:
            needs["creates_calendars"] = ("create_calendar",)
        for flag, hooks in needs.items():
            if missing := [hook for hook in hooks if hook not in self.implemented]:
                return self.bug(f"it declares {flag} but lacks the hooks {', '.join(missing)}")
        for flag, (hook, argument) in _ARGUMENTS_OF_FLAGS.items():
            implementations = getattr(self.hooks, hook).get_hookimpls() if flag in needs else ()
            if any(argument not in each.argnames for each in implementations):
                return self.bug(f"it declares {flag} but its hook {hook} leaves out {argument}")
        return ""

    def bug(self, what: str) -> str:
        return f"the plugin {self.info.name} has a bug, which only its author can mend: {what}"


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="kalender.providers")}


def names() -> list[str]:
    """Of the providers that are installed, and of those that could be."""
    return sorted({*installed(), *INSTALL_HINTS})


def missing_for(typed: str) -> str | None:
    """The provider that a mail address or link most likely needs, if that is not installed."""
    domain = "" if "/" in typed else typed.rpartition("@")[2].lower()
    known = (n for n, h in INSTALL_HINTS.items() if any(fnmatch(domain, d) for d in h.domains))
    name = next(known, "caldav")
    return None if name in installed() else name


def import_plugin(name: str) -> object:
    point = installed().get(name)
    if point is None and name in INSTALL_HINTS:
        raise PluginError(f"the provider {name} is not installed: {_install_hint(name)}")
    if point is None:
        known = ", ".join(sorted(installed().keys() | INSTALL_HINTS.keys()))
        raise PluginError(
            f"there is no provider {name}: there are {known}. `kalender providers` says what "
            "each is for"
        )
    if name in INSTALL_HINTS:
        _check_version(name, point)
    try:
        return point.load()
    except Exception as error:
        raise PluginError(f"the provider {name} fails to import: {error!r}") from error


def _check_version(name: str, point: EntryPoint) -> None:
    """The project's own plugins are tested only with the host of their own commit."""
    if point.dist and point.dist.name in INSTALL_HINTS[name].distributions:
        own, host = point.dist.version, version("kalender-mcp")
        if own.partition("+")[0] != host.partition("+")[0]:
            raise PluginError(
                f"the provider {name} is at {own} and kalender at {host}, but they are upgraded "
                f"together: {_install_hint(name)}"
            )


def _install_hint(name: str) -> str:
    """It also names the project's plugins that are there, so that all end at one version."""
    from kalender.installation import plugin_hint  # It would slow every start.

    there = {point.dist.name for point in installed().values() if point.dist}
    wanted = [h for n, h in INSTALL_HINTS.items() if n == name or h.distributions[-1] in there]
    return plugin_hint(sorted({each for hint in wanted for each in hint.distributions}))


async def load(plugin: object) -> Provider:
    """Give a plugin its own manager, so that no other ever sees its credentials or events."""
    manager = pluggy.PluginManager("kalender")
    manager.add_hookspecs(Hooks)
    try:
        manager.register(plugin)
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        raise PluginError(f"the provider does not fit the hooks: {error}") from error
    callers = manager.get_hookcallers(plugin) or []
    for caller in callers:
        _check_implementation(caller)
    implemented = frozenset(caller.name for caller in callers)
    if missing := [hook for hook in _REQUIRED_HOOKS if hook not in implemented]:
        raise PluginError(f"the provider lacks the hooks {', '.join(missing)}")
    hooks = cast(Hooks, manager.hook)
    info = await hooks.describe()
    if info.api_version != API_VERSION:
        raise PluginError(
            f"the provider {info.name} is written for plugin API {info.api_version}, and this "
            f"kalender has {API_VERSION}: upgrade the older of the two"
        )
    provider = Provider(info, hooks, implemented)
    if contradiction := provider.contradiction(info.capabilities):
        raise PluginError(contradiction)
    return provider


def _check_implementation(caller: pluggy.HookCaller) -> None:
    assert caller.spec is not None
    for implementation in caller.get_hookimpls():
        if not inspect.iscoroutinefunction(implementation.function):
            raise PluginError(f"the provider's hook {caller.name} is not async")
        # An argument with a default is never passed by pluggy, so it counts as left out.
        left_out = _VITAL_ARGUMENTS & (set(caller.spec.argnames) - set(implementation.argnames))
        if left_out:
            raise PluginError(
                f"the provider's hook {caller.name} leaves out {', '.join(sorted(left_out))}"
            )
