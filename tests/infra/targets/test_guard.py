from ipaddress import ip_network

from infra.targets.http.guard import is_allowed

NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.255.255 192.0.0.8 192.168.0.1
    198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1
    64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1:: fd00::1 fe80::1%lo fec0::1 ff02::1
"""
PUBLIC = "11.0.0.1 172.32.0.1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1:: 2600::1"


def test_only_public_addresses_are_allowed_by_default():
    addresses = (NOT_PUBLIC + PUBLIC).split()
    assert [address for address in addresses if is_allowed(address, ())] == PUBLIC.split()


def test_a_listed_network_is_allowed_and_its_neighbour_is_not():
    listed = [ip_network("10.1.0.0/16"), ip_network("fd00::/8")]
    assert all(is_allowed(one, listed) for one in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::1"))
    assert not any(is_allowed(one, listed) for one in ("10.2.0.1", "fc00::1"))
