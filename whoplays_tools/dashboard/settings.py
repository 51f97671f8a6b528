"""Where the dashboard listens, and who may see it."""

import ipaddress
from dataclasses import dataclass

from whoplays.errors import WhoplaysError
from whoplays.settings import Settings, setting

MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True, repr=False)  # a generated repr would show the token
class DashboardSettings(Settings):
    host: str = setting("127.0.0.1", "Address to listen on. Any but loopback needs --token.")
    port: int = setting(8040, "Port to listen on; 0 takes any that is free.", 0, 65535)
    token: str | None = setting(None, "The secret that visitors must give. Prefer WHOPLAYS_TOKEN.")
    allow_hosts: str | None = setting(None, "Names by which visitors reach it, with commas between. Needs --token.")

    def __post_init__(self) -> None:
        super().__post_init__()
        make = 'Set WHOPLAYS_TOKEN, say to what `python -c "import secrets; print(secrets.token_urlsafe())"` prints.'
        if self.token is None and (self.allow_hosts or not is_loopback(self.host)):
            cause = "--allow-hosts" if self.allow_hosts else f"--host {self.host}"
            raise WhoplaysError(
                f"{cause} would show listening histories to other machines, so it needs a token. {make}"
            )
        if self.token is not None and len(self.token) < MIN_TOKEN_LENGTH:
            raise WhoplaysError(f"The token needs at least {MIN_TOKEN_LENGTH} characters. {make}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
