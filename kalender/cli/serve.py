"""`kalender serve`. Clients start it over stdio again and again, so each way imports its own."""

import gc
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import reload
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING

import click

from kalender import logs
from kalender.cli.output import json_option
from kalender.errors import OwnerError

if TYPE_CHECKING:
    from kalender.app import Gateway


@click.command()
@click.option("--host", help="The address to listen on. By default 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), help="The port. By default 8765.")
@click.option("--stdio", is_flag=True, help="Serve one access over standard input and output.")
@click.option("--access", metavar="NAME", help="The access for --stdio.")
@click.option("--demo", is_flag=True, help="Serve sample calendars from a throwaway home.")
@json_option
def serve(
    host: str | None, port: int | None, stdio: bool, access: str | None, demo: bool, as_json: bool
) -> None:
    """Serve assistants and the console, and run the syncs."""
    if stdio and not (access or demo):
        raise click.UsageError("--stdio needs --access NAME: `kalender access list` has the names")
    if access and not stdio:
        raise click.UsageError("--access goes with --stdio: over HTTP, a token names the access")
    tune_process()
    if stdio:
        with _quick_imports():
            _defer_package("mcp")
            _defer_package("mcp.server")
            from kalender.cli.serve_stdio import serve_stdio
        _run(demo, lambda gateway: serve_stdio(gateway, access, demo))
    else:
        with _quick_imports(defer_models=False):
            from kalender.cli.serve_http import serve_http
        _run(demo, lambda gateway: serve_http(gateway, host, port, demo, as_json))


def tune_process() -> None:
    """Set the interpreter up for serving. It comes before pydantic is imported."""
    # A long read makes hundreds of thousands of objects and no cycles. The default is 700.
    gc.set_threshold(10_000)
    # While a thread parses, a call waits this long after each of its queries. The default is 5 ms.
    sys.setswitchinterval(0.001)
    # pydantic would search every installed package for plugins, which then see all that it checks.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def _run(demo: bool, server: Callable[["Gateway"], Awaitable[None]]) -> None:
    from kalender.cli.running import owner_settings, run

    with ExitStack() as stack:
        # Until the settings are read, only the environment can ask for JSON.
        as_json = os.environ.get("KALENDER_LOG_FORMAT", "").strip().lower() == "json"
        try:
            if demo:
                from kalender.cli.demo import throwaway_settings

                settings = stack.enter_context(throwaway_settings())
            else:
                settings = owner_settings()
            as_json = settings.log_format == "json"
            run(settings, server)
        except Exception as error:
            if not as_json:
                raise
            with logs.configured("error", "json"):
                if isinstance(error, OwnerError | OSError):
                    logs.stopped(str(error))
                else:
                    logs.crashed("kalender crashed", error)
            raise click.exceptions.Exit(1) from None


@contextmanager
def _quick_imports(*, defer_models: bool = True) -> Iterator[None]:
    """Speed up the block's imports, and put the process back as it was afterwards.

    Imports leave many objects and no garbage, so searching them only costs time. And the MCP SDK
    defines hundreds of models, of which few are ever used.
    """
    gc.disable()
    from pydantic import BaseModel

    if defer_models:
        BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        BaseModel.model_config.pop("defer_build", None)
        gc.freeze()
        gc.enable()


def _defer_package(name: str) -> None:
    """Let a package's modules be imported, and run its `__init__` only once a name needs it.

    The MCP SDK's load its client and a second server, which is an eighth of the start-up.
    """
    if name in sys.modules or not (spec := find_spec(name)):
        return
    package = sys.modules[name] = module_from_spec(spec)

    def complete(attribute: str) -> object:
        vars(package).pop("__getattr__", None)
        return getattr(reload(package), attribute)

    vars(package)["__getattr__"] = complete
    parent, _, own_name = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], own_name, package)
