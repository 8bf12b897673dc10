"""The address guard, which keeps tenants' webhooks away from private networks."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from infra.settings import Network

# These come from IANA's special-purpose registries. Python's `is_global` is not used, because it
# accepts multicast addresses, and what else it accepts depends on the Python release.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "168.63.129.16/32",  # Azure's host agent, which only looks public
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "2001::/23",
        "2001:db8::/32",
        "3fff::/20",
    )
]
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def is_allowed(address: str, allowed_networks: Sequence[Network]) -> bool:
    """Whether an IP address is public, or in a network that the operator has allowed."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip
    return any(ip in network for network in allowed_networks) or _is_public(ip)


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if isinstance(ip, IPv6Address):
        # A gateway turns these two forms into the IPv4 address that they carry.
        if ip in _NAT64:
            return _is_public(IPv4Address(ip.packed[-4:]))
        if ip.sixtofour:
            return _is_public(ip.sixtofour)
        if ip not in _GLOBAL_UNICAST:
            return False
    return not any(ip in network for network in _NOT_PUBLIC)
