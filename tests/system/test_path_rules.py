"""Mistakes in path rules, multicast groups and fixed LIDs.

tests/fmsim/takeover/test_import.py uses them.
"""
import json

import pytest

from harness.daemon import FMCTL, run


def item(section, element, *contents):
    items = "".join(f"<{element}><Name>n{number}</Name>{content}</{element}>"
                    for number, content in enumerate(contents))
    return f"<{section}>{items}</{section}>"


def rules(*contents):
    return item("PathRules", "Rule", *contents)


@pytest.fixture
def check(tmp_path):
    def check_content(content):
        (tmp_path / "fm.xml").write_text(f"<Config>\n{content}</Config>")
        return json.loads(run(FMCTL, "--json", "check", tmp_path / "fm.xml").stdout)
    return check_content


@pytest.mark.parametrize("content, complaint", [
    (rules("<To>nobody</To>"), "no such <Group>"),
    (rules("<SL>16</SL>"), "out of range"),
    (rules("<SL>1</SL><SL>2</SL>"), "already set"),
    (rules("<PKey>0x7000-0x8001</PKey>"), "not a P_Key or a range"),
    (rules("<QosClass>4096</QosClass>"), "from 0 to 4095"),
    (item("Groups", "Group", "<Except>n0</Except>"), "includes itself"),
    (item("Groups", "Group", "<PortGuid>0x2-0x1</PortGuid>"), "not a range of GUIDs"),
    (item("QoS", "Class", "<SL>1</SL><OtherSLs>2-3</OtherSLs>", "<SL>3</SL>"), "the same SL"),
    (item("Partitions", "Partition", "<PKey>1</PKey><SL>1</SL>") +
     item("QoS", "Class", "<SL>2</SL><Partition>n0</Partition>"), "an <SL> of its own"),
    (item("MulticastGroups", "MulticastGroup", ""), "needs an <Mgid>"),
    (item("MulticastGroups", "MulticastGroup", "<Mgid>ff12::/16</Mgid>"), "not an MGID"),
    (item("MulticastGroups", "MulticastGroup", "<PKey>2</PKey><Mgid>ff12::1</Mgid>"),
     "no <Partition>"),
    ("<Subnet><FixedLids>0x11=7 0x12=7</FixedLids></Subnet>", "LID 7 is listed twice"),
    ("<Subnet><FixedLids>0x11=0xc000</FixedLids></Subnet>", "a LID from 1 to 49151"),
], ids=range(14))
def test_mistakes_are_refused_by_line(check, content, complaint):
    [error] = check(content)["errors"]
    assert "fm.xml:2: " in error and complaint in error


def test_the_order_of_rules_and_of_their_partitions_is_in_the_hash(check):
    a, b = (f"<Rule><Name>{name}</Name><SL>1</SL></Rule>" for name in "ab")
    contents = [f"<PathRules>{a}{b}</PathRules>", f"<PathRules>{b}{a}</PathRules>",
                rules("<UsePKey>1 2</UsePKey>"), rules("<UsePKey>2 1</UsePKey>")]
    assert len({check(content)["config_sha256"] for content in contents}) == len(contents)
