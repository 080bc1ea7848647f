"""Config files as people type them: each means what it seems to, or `fmctl check` says why not."""
import json
import os
import re

import pytest

from harness.daemon import FMCTL, run
from harness.processes import ROOT

GUID = 0x0002c90300a1b2c3
# Every element of every item, each with a value other than its default.
WHOLE = """<?xml version="1.0" encoding="UTF-8"?>
<Config>
  <Subnet><FixedLids>0x0002c90300a1b2c3=17 0x21=18</FixedLids></Subnet>
  <Routing>
    <Roots>spine1 "spine 2" 0x0002c90300a1b2c3</Roots><HostOrder>0x0002c90300a1b2c3 b</HostOrder>
  </Routing>
  <Security><AllowedManagers>0x0002c90300a1b2c3 0x21</AllowedManagers></Security>
  <Http><Names>a.example b.example</Names></Http>
  <Groups><Group>
    <Name>g</Name><Guid>0x0002c90300a1b2c3</Guid><Description>gpu* mlx5_0</Description>
    <NodeType>router</NodeType><Include>switches</Include><Except>sm</Except>
    <PortGuid>0x0002c90300a1b2c3-0x0002c90300a1b2ff</PortGuid>
    <SystemGuid>0x0002c90300a1b2c3</SystemGuid><PortNumber>1-2</PortNumber>
  </Group></Groups>
  <Partitions><Partition>
    <Name>p</Name><PKey>0x0010</PKey><Full>g</Full><Limited>hosts</Limited><Both>sm</Both>
    <IndexZero>g</IndexZero><Enforce>false</Enforce><IPoIB>false</IPoIB><Mtu>4096</Mtu>
    <Rate>100Gb/s</Rate><QKey>0x7</QKey><SL>4</SL>
  </Partition></Partitions>
  <QoS><Class>
    <Name>c</Name><SL>1</SL><Share>40%</Share><Partition>default</Partition>
    <ServiceId>0x10-0x1f</ServiceId><Mgid>ff15::/16</Mgid><OtherSLs>2-3</OtherSLs>
  </Class></QoS>
  <PathRules><Rule>
    <Name>r</Name><From>g</From><To>g</To><ServiceId>0x7</ServiceId><PKey>0x10-0x11</PKey>
    <QosClass>3</QosClass><SL>0</SL><UsePKey>0x10</UsePKey><MaxMtu>2048</MaxMtu>
    <MaxRate>100Gb/s</MaxRate><PacketLife>268ms</PacketLife>
  </Rule></PathRules>
  <MulticastGroups><MulticastGroup>
    <Name>m</Name><PKey>0x10</PKey><Mgid>ff12::1</Mgid><Mtu>1024</Mtu><Rate>100Gb/s</Rate>
    <QKey>0x7</QKey><SL>0</SL><TClass>1</TClass><FlowLabel>1</FlowLabel>
  </MulticastGroup></MulticastGroups>
</Config>
"""


@pytest.fixture
def check(tmp_path):
    def check_content(content):
        (tmp_path / "fm.xml").write_bytes(content.encode() if isinstance(content, str) else content)
        return json.loads(run(FMCTL, "--json", "check", tmp_path / "fm.xml").stdout)
    return check_content


def spelled(guid):
    return WHOLE.replace(f"0x{GUID:016x}", guid)


SPELLINGS = {
    "16 digits": spelled(f"{GUID:016X}").replace(f"{GUID:016X}</Roots", f"{GUID:#x}</Roots")
                                        .replace(f"{GUID:016X} b", f"{GUID:#x} b"),
    "no zeros": spelled(f"{GUID:#X}"),
    "colons": spelled("0002:c903:00a1:b2c3"),
    "as in a dump": WHOLE.replace(f"d>0x{GUID:016x}", f"d>{GUID:x}"),
    "decimal": re.sub(f"(?<=[ds]>)0x{GUID:016x}", str(GUID), WHOLE),
    "other order": re.sub(r"(Lids>|Managers>|Names>|Roots>)([^ <]+) ([^<]+)<", r"\1\3, \2<", WHOLE),
    "spaced signs": re.sub(r"(?<=\w)([-=])(?=\d)(?!8)", r" \1 ", WHOLE),
    "hexadecimal LID": WHOLE.replace("=17", "=0x11"),
    "upper case": WHOLE.replace("a.example", "A.Example"),
    "single quotes": WHOLE.replace('"spine 2"', "'spine 2'"),
    "quoted pattern": WHOLE.replace("gpu* mlx5_0", '"gpu* mlx5_0"'),
    "as ibstatus": WHOLE.replace("100Gb/s", "100 Gb/sec"),
    "mark": "\ufeff" + WHOLE,
    "UTF-16": WHOLE.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + WHOLE).encode("utf-16-be"),
    "pasted comment": WHOLE.replace("<Groups>", "<Groups><!-- \u201cnew\u201d\u00a0-->"),
    "Latin-1": WHOLE.replace('UTF-8"?>', 'ISO-8859-1"?><!-- \u00fc -->').encode("latin-1"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_another_spelling_means_the_same(check, name):
    assert SPELLINGS[name] != WHOLE and check(SPELLINGS[name]) == check(WHOLE)


def line_of(text):
    return WHOLE.partition(text)[0].count("\n") + 1


@pytest.mark.parametrize("content, line, cause", [
    (WHOLE.replace('"spine 2"', "\u201cspine 2\u201d"), line_of("spine 2"), "curly quote"),
    (WHOLE.replace("gpu*", "gpu\u200b*"), line_of("gpu*"), "invisible character"),
    (WHOLE.replace("gpu* ", "\n\ngpu*\u00a0\n\n"), line_of("gpu*") + 2, "no-break space"),
    (WHOLE.replace("gpu* ", "<![CDATA[gpu*\u00a0]]>"), line_of("gpu*"), "no-break space"),
    (WHOLE.replace("<Groups>", "\u00a0<Groups>"), line_of("<Groups>"), "no-break space"),
    ("\ufeff\n" + WHOLE, 2, "declaration"),
    (("\r\n" + WHOLE).encode("utf-16"), 2, "declaration"),
    (WHOLE.partition("\n")[2].encode("utf-16-le"), 1, "byte-order mark"),
    (WHOLE.replace("UTF-8", "UTF-16"), 1, "UTF-16"),
    (WHOLE.replace("UTF-8", "ISO-8859-1").replace("gpu*", "\u00fc*"), line_of("gpu*"), "as UTF-8"),
], ids=range(10))
def test_what_would_take_a_guess_to_read_is_refused(check, content, line, cause):
    [error] = check(content)["errors"]
    assert f"fm.xml:{line}: " in error and cause in error


def test_the_sample_has_every_element_and_each_is_in_the_hash(check, tmp_path):
    answer = check(WHOLE)
    assert (answer["errors"], answer["warnings"]) == ([], [])
    assert run("xmllint", "--noout", "--schema", ROOT / "etc/fm.xsd",
               tmp_path / "fm.xml").returncode == 0
    assert {path for path in answer["settings"] if path.count("/") == 2} <= answer["changed"].keys()


def test_the_manual_names_every_element(check):
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    headings = {"Groups": "Group", "Partitions": "Partition", "QoS": "Class",
                "PathRules": "Path rules", "MulticastGroups": "Multicast groups"}
    for path in check(WHOLE)["settings"]:
        if path.count("/") == 2:
            section, _, element = path.split("/")
            assert f"`{element}`" in manual.split(f"### {headings[section]}\n")[1].split("\n#")[0]


def test_a_rule_with_only_a_name_is_in_the_hash(check):
    shadowed = WHOLE.replace("<PathRules>", "<PathRules><Rule><Name>first</Name></Rule>")
    assert check(shadowed)["changed"]["PathRules/order"] == "first r"


def test_the_order_of_hosts_counts(check):
    swapped = WHOLE.replace(f"0x{GUID:016x} b", f"b 0x{GUID:016x}")
    assert check(swapped)["config_sha256"] != check(WHOLE)["config_sha256"]


@pytest.mark.parametrize("word", ["11750101234567", "4913717464548711"])
@pytest.mark.parametrize("element", ["Guid", "PortGuid", "SystemGuid", "FixedLids",
                                     "AllowedManagers"])
def test_a_guid_in_an_unclear_base_is_refused(check, element, word):
    [error] = check(WHOLE.replace(f"<{element}>0x{GUID:016x}", f"<{element}>{word}"))["errors"]
    assert f"<{element}>: {word} could be decimal or hexadecimal" in error


@pytest.mark.parametrize("word", ["0010", "8010"])
def test_a_pkey_in_an_unclear_base_is_refused(check, word):
    errors = check(re.sub(r"PKey>0x(00)?10", f"PKey>{word}", WHOLE))["errors"]
    assert len(errors) == 4 and all(f"write 0x{word} or 0x{int(word):04x}" in e for e in errors)


def test_guids_of_digits_alone_are_hexadecimal_also_in_a_range(check):
    content = re.sub("<PortGuid>[^<]*", "<PortGuid>0011750100000010-0011750100000020", WHOLE)
    assert check(content)["changed"]["Groups/g/PortGuid"] == "0x0011750100000010-0x0011750100000020"


def edited(*edits):
    content = WHOLE
    for old, new in edits:
        assert old in content
        content = content.replace(old, new)
    return content


WITH_IPOIB = ("<IPoIB>false</IPoIB>", "")


@pytest.mark.parametrize("content, complaint", [
    (edited(("gpu*", "gpu[01,02]")), "not a range of numbers"),
    (edited(("gpu*", "gpu[7,10-12]")), "not a range of numbers"),
    (edited(("</MulticastGroups>", "<MulticastGroup><Name>n</Name><Mgid>FF12:0::1</Mgid>"
             "</MulticastGroup></MulticastGroups>")), 'ff12::1 is also in "m"'),
    (edited(WITH_IPOIB, ("ff12::1", "ff12:401b:8010::ffff:ffff")), 'broadcast group of "p"'),
    (edited(("<SL>0</SL><TClass>", "<Mgid>ff15::1</Mgid><TClass>")), "in different classes"),
], ids=range(5))
def test_what_has_no_one_meaning_is_refused(check, content, complaint):
    [error] = check(content)["errors"]
    assert re.search(r"fm\.xml:\d+: ", error) and complaint in error


@pytest.mark.parametrize("content, complaint", [
    (edited(("gpu* mlx5_0", "gpu[1,2]*, cpu*")), "is one pattern"),
    (edited(("<Groups>", "<Groups><Group><Name>h</Name><Except>g</Except></Group>")), "is empty"),
    (edited(("<UsePKey>0x10", "<UsePKey>0x11")), "allows no path"),
    (edited(("<PathRules>", "<PathRules><Rule><Name>s</Name><SL>1</SL></Rule>")), "no conditions"),
    (edited(("ff12::1", "ff12:401b:8020::1")), "in the partition 0x0020"),
    (edited(WITH_IPOIB, ("ff12::1", "ff12:601b:8010::1")), "unable to join"),
    ("<Config><Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey><Mtu>4096</Mtu>"
     "</Partition></Partitions></Config>", "hosts cannot reach each other"),
], ids=range(7))
def test_what_is_hardly_meant_is_pointed_out(check, content, complaint):
    [warning] = check(content)["warnings"]
    assert complaint in warning


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
@pytest.mark.parametrize("setting", [
    "<NodeNameMap>odd</NodeNameMap>", "<Cabling><Plan>odd</Plan></Cabling>",
    '<Security><KeyFile>"odd"</KeyFile></Security>'])
def test_a_named_file_that_is_none_is_refused_at_once(check, tmp_path, setting, make):
    make(tmp_path / "odd")
    [error] = check(f"<Config>{setting}</Config>")["errors"]
    assert re.search("/odd: .*(pipe|directory|regular file)", error)


@pytest.mark.parametrize("word", ["001175010170123", "0002c9030000123"])
@pytest.mark.parametrize("element", ["Guid", "PortGuid", "SystemGuid", "FixedLids",
                                     "AllowedManagers"])
def test_a_guid_that_has_lost_a_digit_is_refused(check, element, word):
    [error] = check(WHOLE.replace(f"<{element}>0x{GUID:016x}", f"<{element}>{word}"))["errors"]
    assert word in error


def test_an_apostrophe_stays_as_it_is(check, tmp_path):
    (tmp_path / "site\u2019s.map").write_text('0x1234 "a name"\n')
    assert check("<Config><NodeNameMap>site\u2019s.map</NodeNameMap></Config>")["errors"] == []
