"""Where a Provider's calls go, and what is sent with each. All of it is worked out once."""

import os
import ssl
from dataclasses import dataclass
from urllib.parse import unquote_plus, urlencode

from multidict import CIMultiDict
from yarl import URL

from evalops import __version__
from evalops.api.provider import ProviderSpec

ANTHROPIC_VERSION = "2026-10-21"  # the one that Anthropic's SDK 2.25 sends, whose types these clients follow


@dataclass(frozen=True)
class Endpoint:
    title: str
    spec: ProviderSpec
    credential: str | None = None
    ca: str | None = None
    direct: bool = False  # never through a proxy

    def url(self, path: str) -> URL:
        """`path` is escaped, and is empty or starts with `/` or `?`. Its query cannot replace the Provider's."""
        path, _, query = path.partition("?")
        fixed = self.spec.query
        pairs = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in fixed]
        base = URL(self.spec.url)
        return URL.build(
            scheme=base.scheme,
            authority=base.raw_authority,
            path=base.raw_path.rstrip("/") + path if path else base.raw_path,
            query_string="&".join([*pairs, urlencode(fixed)] if fixed else pairs),
            encoded=True,
        )

    def headers(self) -> CIMultiDict[str]:
        anthropic = self.spec.protocol == "anthropic"
        headers = CIMultiDict({"Content-Type": "application/json", "User-Agent": f"evalops/{__version__}"})
        if anthropic:
            headers["anthropic-version"] = ANTHROPIC_VERSION
        headers.update(self.spec.headers)
        if self.credential and (how := self.spec.credential):
            name, prefix = how.header or ("X-Api-Key" if anthropic else "Authorization"), how.prefix
            if name.lower() == "authorization":
                prefix = "Bearer" if prefix is None else prefix
                prefix += " " if prefix.isalpha() else ""  # a scheme, whose space YAML drops unless it is quoted
            headers[name] = (prefix or "") + self.credential
        return headers

    def trust(self) -> ssl.SSLContext | bool:
        """True stands for the system's authorities."""
        return ssl.create_default_context(cadata=self.ca) if self.ca else True

    def proxy(self) -> str | None:
        """Not aiohttp's `trust_env`, which reads the variables and ~/.netrc again, in a thread, for each call."""
        if self.direct or not any(name.lower().endswith("_proxy") for name in os.environ):
            return None
        from urllib.request import getproxies, proxy_bypass

        url, proxies = URL(self.spec.url), getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"
