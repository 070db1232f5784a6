"""The gateway's certificate, from a mounted Secret that may be renewed."""

import asyncio
import logging
import ssl
from pathlib import Path

RELOAD_SECONDS = 30
log = logging.getLogger(__name__)


class Certificate:
    def __init__(self, folder: Path) -> None:
        self._files = (folder / "tls.crt", folder / "tls.key")
        self.context = self._load(ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))

    def _load(self, context: ssl.SSLContext) -> ssl.SSLContext:
        context.load_cert_chain(*self._files)
        return context

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(RELOAD_SECONDS)
            try:
                self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))  # a load that fails leaves a context unusable
                self._load(self.context)
            except OSError as error:
                log.warning("the gateway keeps its certificate, since the new one cannot be used: %s", error)
