"""The socket and the HTTP server that `serve` and the bundle's console run on."""

import socket
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp


def listen(place: Any, family: socket.AddressFamily = socket.AF_INET) -> socket.socket:
    listener = socket.create_server(place, family=family, backlog=2048)
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_server(app: "ASGIApp", *, seconds_to_stop: int) -> "uvicorn.Server":
    import uvicorn  # The bundle answers its client before this is loaded.

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # Addresses hold login codes.
        server_header=False,
        proxy_headers=False,  # `Guard` knows whom to believe.
        timeout_graceful_shutdown=seconds_to_stop,
    )
    return uvicorn.Server(config)
