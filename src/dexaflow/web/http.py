"""The HTTP server, on a thread and an event loop of its own, so that no commit stalls it."""

import asyncio
import errno
import signal
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from dexaflow.model.errors import UserError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_SECONDS_FOR_OPEN_REQUESTS = 1


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    """Requests wait here until the server is ready for them."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use. Stop what is listening there, "
                f"or choose another port, such as with {option} {port % 65_535 + 1}."
            ) from None
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with {option}."
        ) from None


def signals_to_stop() -> asyncio.Queue[None]:
    signals: asyncio.Queue[None] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under `nohup`, the closing of the terminal must go on being ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, None)
    return signals


class HttpServer:
    """`make_app` runs on the server's thread. Let it do the costly imports."""

    def __init__(self, listener: socket.socket, make_app: Callable[[], "ASGIApp"]) -> None:
        self._listener = listener
        self._make_app = make_app
        self._must_stop = False
        self._has_started = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1, "http") as thread:
            self._serving = loop.run_in_executor(thread, self._serve, loop)
            self._serving.add_done_callback(lambda _: self._has_started.set())
            try:
                yield
            finally:
                self._must_stop = True
                await asyncio.wait([self._serving])

    async def started(self) -> None:
        """Raises what kept it from starting."""
        await self._has_started.wait()
        if self._serving.done():
            self._serving.result()

    def _serve(self, owner: asyncio.AbstractEventLoop) -> None:
        import uvicorn

        this = self

        class Server(uvicorn.Server):
            async def on_tick(self, counter: int) -> bool:
                return await super().on_tick(counter) or this._must_stop

        config = uvicorn.Config(
            self._make_app(),
            loop="uvloop",
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_FOR_OPEN_REQUESTS,
        )
        owner.call_soon_threadsafe(self._has_started.set)
        Server(config).run([self._listener])
