"""Keeps a crawl away from private addresses, other than those that the user named."""

import asyncio
import socket
from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from yarl import URL

from corpusmill.errors import CorpusmillError
from corpusmill.spiders.failures import FetchError

_NAT64 = ip_network("64:ff9b::/96")
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def is_public(address: str) -> bool:
    """Whether this is an IP address of the open internet. An IPv4 address wrapped in an IPv6 one counts as itself."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        wrapped = ip_address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if wrapped:
            return is_public(str(wrapped))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def is_public_name(host: str) -> bool:
    """Whether a name that this machine cannot resolve could be one of the open internet."""
    host = host.rstrip(".")
    return "." in host and host.rpartition(".")[2][:1].isalpha() and not host.endswith(_LOCAL_SUFFIXES)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class PrivateAddressError(OSError):
    pass


def public_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Open the socket for a connection. It is checked here, where no second DNS answer can change the address."""
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address):
        raise PrivateAddressError("private address")
    return socket.socket(family, kind, protocol)


async def check_before_proxy(url: URL) -> None:
    """A proxy makes the connection itself, so the most that can be checked is where the name leads from here."""
    host = url.raw_host or ""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, url.port, type=socket.SOCK_STREAM)
        public = all(is_public(str(info[4][0])) for info in found)
    except OSError:
        public = is_public_name(host)
    if not public:
        raise private(url)


def private(url: URL) -> FetchError:
    return FetchError("refused", f"{url.host_port_subcomponent} is a private address that you did not name")


def web_address(url: str) -> URL:
    """`url` parsed, if it is one that a crawl may request at all."""
    try:
        parsed = URL(url, encoded=True)
        if parsed.scheme in ("http", "https") and parsed.raw_host and parsed.port:
            return parsed
    except ValueError:
        pass
    raise FetchError("refused", f"{url[:200]} is not an http or https address")


class NamedHosts:
    """The hosts and ports that the user named, as addresses or as HOST[:PORT]."""

    def __init__(self, names: Iterable[str]) -> None:
        self._named: set[tuple[str | None, int | None]] = set()
        for name in names:
            try:
                urls = [URL(name)] if "://" in name else [URL(f"http://{name}"), URL(f"https://{name}")]
                self._named |= {(url.raw_host, url.port) for url in urls}
            except ValueError as error:
                raise CorpusmillError(f"`{name}` is not a host: {error}.") from error

    def __contains__(self, url: URL) -> bool:
        return ((url.raw_host or "").lower(), url.port) in self._named
