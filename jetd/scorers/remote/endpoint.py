"""Where a provider is, and whether the key may travel there."""

import ipaddress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

ChatFormat = Literal["auto", "json_object", "json_schema", "text"]


class ProviderDefaults(NamedTuple):
    base_url: str
    model: str
    key_variable: str


PROVIDERS = {
    "systemone": ProviderDefaults("https://api.typesafe.ai/v1", "jev-latest", "TYPESAFE_API_KEY"),
    "vercel": ProviderDefaults("https://ai-gateway.vercel.sh/typesafe", "typesafe-ai/jev", "AI_GATEWAY_API_KEY"),
    "openai": ProviderDefaults("http://127.0.0.1:1234/v1", "", "OPENAI_API_KEY"),
}
_HOSTS_THAT_NEED_A_KEY = ("api.typesafe.ai", "ai-gateway.vercel.sh", "api.openai.com")


def check_url(url: str) -> str:
    """Raises ValueError, with a message that does not quote the URL."""
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or not url.isprintable() or " " in url:
        raise ValueError("should be an http:// or https:// URL")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError("should hold no user name, password, query or fragment")
    return url


@dataclass(frozen=True)
class Endpoint:
    provider: str
    # A root, or the full endpoint.
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    chat_format: ChatFormat = "auto"
    chat_reasoning: bool = False

    @property
    def key_to_send(self) -> str:
        """Empty where the key would cross a network unencrypted."""
        return self.api_key if urlsplit(self.base_url).scheme == "https" or is_loopback(self.base_url) else ""

    @property
    def needs_key(self) -> bool:
        """Known beforehand only of the vendors' own hosts. Any other server may be keyless."""
        return urlsplit(self.base_url).hostname in _HOSTS_THAT_NEED_A_KEY

    @property
    def path(self) -> str:
        return urlsplit(self.base_url).path.rstrip("/")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
