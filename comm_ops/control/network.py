"""Finding the addresses and the interface by which hosts reach each other."""

import ipaddress
import os
import socket
from collections.abc import Sequence
from pathlib import Path

_CONNECT_SECONDS = 2.0


def host_identity() -> str:
    """The same for all containers and namespaces of a machine, which share its memory and cards."""
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return boot_id.read_text() if boot_id.exists() else os.uname().nodename


def host_addresses() -> list[str]:
    """This host's addresses, IPv4 first and loopback last."""
    found = [ipaddress.ip_address(address) for address in _interfaces()]
    usable = [address for address in found if not (address.version == 6 and address.is_link_local)]
    return [str(each) for each in sorted(usable, key=lambda each: (each.is_loopback, each.version))]


def listen_everywhere(port: int = 0) -> socket.socket:
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", port))


def connect_to_any(addresses: Sequence[str], port: int) -> socket.socket:
    """Connect to the first of another host's `addresses` that answers."""
    # An address that we hold too, such as a container bridge's, leads there only on one host.
    ours = _interfaces()
    problems = []
    for address in sorted(addresses, key=lambda address: address in ours):
        try:
            return socket.create_connection((address, port), timeout=_CONNECT_SECONDS)
        except OSError as error:
            problems.append(f"{address}: {error.strerror or error}")
    raise ConnectionError(f"no connection to port {port} at {'; '.join(problems)}")


def choose_gloo_interface(peer: str) -> None:
    """Have gloo use the interface that leads to `peer`, unless the user chose one.

    Left alone, gloo advertises the address of the host name, which is often 127.0.0.1.
    """
    try:
        family, kind, _, _, address = socket.getaddrinfo(peer, 9, type=socket.SOCK_DGRAM)[0]
        # Connecting a datagram socket sends nothing; it only looks the route up.
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            interface = _interfaces().get(probe.getsockname()[0])
    except OSError:
        return
    if interface:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


def _interfaces() -> dict[str, str]:
    """The name of the interface that holds each address."""
    import psutil

    return {
        entry.address.partition("%")[0]: name
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    }
