"""Which rules cover which hosts. Nothing here connects to anything."""

import pytest

from deeppilot.permissions.net_rules import covers, local_ports
from deeppilot.permissions.rules import parse_rule
from deeppilot.settings.private_hosts import is_private
from deeppilot.workspace.sandbox.network.outside import Destination
from deeppilot.workspace.sandbox.network.proxy import usual_spelling


def applies(rule, host, port=443, effect="allow"):
    host = usual_spelling(host)
    return covers(parse_rule(rule, effect), str(Destination(host, port)), is_private(host))


@pytest.mark.parametrize(
    ("rule", "host", "port", "expected"),
    [
        ("net(example.org)", "Example.ORG.", 8443, True),
        ("net(example.org)", "www.example.org", 443, False),
        ("net(example.org)", "example.org.other.test", 443, False),
        ("net(*.example.org:443)", "a.b.example.org", 443, True),
        ("net(*.example.org:443)", "a.example.org", 80, False),
        ("net(*.example.org)", "notexample.org", 443, False),
        ("net(*)", "example.org", 443, True),
        ("web_fetch(example.org)", "example.org", 443, False),
        ("net(localhost:5432)", "[::1]", 5432, True),
        ("net(127.0.0.1:5432)", "localhost", 5432, True),
        ("net(localhost:5432)", "localhost", 5433, False),
        ("net(10.1.2.3)", "10.1.2.3", 443, True),
        ("net([fd00::1]:443)", "[FD00:0::1]", 443, True),
    ],
)
def test_a_rule_covers_the_hosts_that_it_names(rule, host, port, expected):
    assert applies(rule, host, port) == expected


# The ranges are those of IANA's registries of special-purpose addresses.
@pytest.mark.parametrize(
    "host",
    [
        *("10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.0.1", "0.0.0.0", "127.0.0.2", "0x7f.1"),
        *("2130706433", "[::ffff:10.0.0.1]", "[fe80::1]", "[fd00::1]", "[64:ff9b::a00:1]", "mirror", "nas.local"),
    ],
)
def test_no_wildcard_allows_a_private_host_and_any_forbids_it(host):
    assert not any(applies(rule, host) for rule in ("net", "*", "net(*)", "net(*:443)", "net(1*)", "net(*.local)"))
    assert applies("net(*)", host, effect="deny")


def test_only_ports_of_this_machine_are_led_through():
    rules = ("net(localhost:5432)", "net([::1]:6379)", "net(example.org:22)", "net(*:25)", "net(localhost:99999)")
    assert local_ports(map(parse_rule, rules)) == {5432, 6379}
