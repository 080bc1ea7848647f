"""The config file, through `fmctl check`."""
import json
import re

import pytest

from harness.daemon import FM, FMCTL, run
from harness.processes import ROOT

SAMPLE = """<?xml version="1.0"?>
<Config>
  <Priority>10</Priority>
  <SweepInterval>90s</SweepInterval>
  <Subnet><Prefix>0xfec0000000000001</Prefix></Subnet>
  <Links><MaxMtu>2048</MaxMtu><HoqLife>134ms</HoqLife></Links>
</Config>
"""

POLICY = """<Config>
<Groups>
  <Group><Name>gpu</Name><Description>gpu* mlx5_0</Description><Guid>0x12 0x11</Guid></Group>
  <Group><Name>store</Name><NodeType>router</NodeType><Include>gpu</Include></Group>
</Groups>
<Partitions>
  <Partition><Name>a</Name><PKey>0x0001</PKey><Full>store</Full><Limited>hosts</Limited>
    <Mtu>4096</Mtu><Rate>100Gb/s</Rate><Enforce>false</Enforce></Partition>
</Partitions>
<QoS>
  <Class><Name>bulk</Name><SL>3</SL><Share>40%</Share><Partition>a</Partition>
    <ServiceId>0x10-0x1f</ServiceId><Mgid>ff12:601b::/32</Mgid></Class>
</QoS>
<PathRules><Rule><Name>r</Name><To>hosts</To><SL>3</SL></Rule></PathRules>
<MulticastGroups>
  <MulticastGroup><Name>m</Name><Mgid>ff15::1</Mgid></MulticastGroup>
</MulticastGroups>
</Config>
"""


@pytest.fixture
def check(tmp_path):
    def check_content(content):
        path = tmp_path / "fm.xml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = run(FMCTL, "--json", "check", path)
        answer = json.loads(result.stdout)
        assert result.returncode == (0 if answer["valid"] else 1)
        return answer
    return check_content


def as_xml(settings):
    sections = {}
    for path, value in settings.items():
        section, _, name = path.rpartition("/")
        sections[section] = sections.get(section, "") + f"<{name}>{value}</{name}>"
    return "<Config>%s</Config>" % "".join(
        f"<{section}>{body}</{section}>" if section else body for section, body in sections.items())


def test_defaults_hash_alike_however_they_are_spelled_out(check):
    empty = check("<Config/>")
    shipped = (ROOT / "etc/fm.xml").read_text()
    assert empty["valid"] and empty["changed"] == {} and empty["warnings"] == []
    for content in (shipped, re.sub(r"<!-- (<.*>) -->", r"\1", shipped), as_xml(empty["settings"])):
        assert check(content)["config_sha256"] == empty["config_sha256"]


@pytest.mark.parametrize("variant", [
    SAMPLE.replace("\n", "\r\n"), "\ufeff" + SAMPLE, SAMPLE.encode("utf-16"), SAMPLE.lower(),
    SAMPLE.replace(">10<", "> 0xA\n<"), SAMPLE.replace("90s", "1.5 min"),
    SAMPLE.replace("2048", "4"), SAMPLE.replace("2048", "2 KiB"), SAMPLE.replace("134ms", "0.13s"),
    SAMPLE.replace("0xfec0000000000001", "fec0:0:0:1::/64"),
    SAMPLE.replace("</MaxMtu>", "</MaxMtu></Links><!-- again --><Links>"),
    SAMPLE.replace("<Priority>10</Priority>", "").replace("</Config>",
                                                          "<Priority>10</Priority></Config>"),
    SAMPLE.rstrip(), SAMPLE.replace('"1.0"', '"1.0" encoding="UTF-8"').encode("utf-16"),
], ids=range(14))
def test_the_same_settings_give_the_same_hash(check, variant):
    assert check(variant) == check(SAMPLE)


def test_every_setting_changes_the_hash(check):
    others = {"auto": "mlx5_1", "info": "debug", "0xfe80000000000000": "fec0::", "10240": "1024",
              "take-over": "stand-by", "any": "0x11", "true": "false", "quarantine": "report",
              "none": "0x11=7"}
    # These are valid only with a file, and have tests of their own.
    with_files = {"NodeNameMap", "Security/KeyFile", "Security/MKey", "Security/MKeyLease",
                  "Cabling/Plan", "Cabling/Enforce"}
    defaults = check("<Config/>")
    hashes = {defaults["config_sha256"]}
    settings = {path: value for path, value in defaults["settings"].items()
                if path not in with_files}
    for path, value in settings.items():
        other = {"Http/Listen": "9420", "Links/FlapWindow": "1h", "Links/MaxVLs": "4"}.get(
            path, others.get(value, "3" if value.isdigit() and value != "3" else
                             "4" if value == "3" else "537ms"))
        hashes.add(check(as_xml({path: other}))["config_sha256"])
    assert len(hashes) == len(settings) + 1


@pytest.mark.parametrize("line, complaint", [
    ("<Priorty>1</Priorty>", "nearest valid name is <Priority>"),
    ("<Links><Mtu>4096</Mtu></Links>", "nearest valid name is <MaxMtu>"),
    ("<Lmc>1</Lmc>", "<Lmc> belongs directly in <Subnet>"),
    ("<Links><Subnet/></Links>", "<Subnet> belongs directly in <Config>"),
    ("<Priority>16</Priority>", "from 0 to 15"),
    ("<Priority>-1</Priority>", "not a whole number"),
    ("<Priority/>", "empty"),
    ("<Priority><Lmc/></Priority>", "holds a value"),
    ("<Priority>1</Priority><Priority>2</Priority>", "already set on line 3"),
    ('<Subnet Lmc="2"/>', 'no attribute "Lmc"'),
    ("<SweepInterval>10</SweepInterval>", "needs a unit"),
    ("<SweepInterval>1,5s</SweepInterval>", "not a duration"),
    (f"<SweepInterval>{'9' * 400}h</SweepInterval>", "out of range"),
    ("<Links><HoqLife>5s</HoqLife></Links>", "infinite"),
    ("<Links><HoqLife>0</HoqLife></Links>", "out of range"),
    ("<Links><MaxMtu>1500</MaxMtu></Links>", "2048 or 4096"),
    ("<Links><MaxVLs>3</MaxVLs></Links>", "1, 2, 4, 8 or 15"),
    ("<Subnet><Prefix>0xfe80</Prefix></Subnet>", "64-bit unicast prefix"),
    ("<Security><AllowedManagers>node1</AllowedManagers></Security>", "not a port GUID"),
    ("<Http><Listen>example:80</Listen></Http>", "address and port"),
    ("<Cabling><Enforce>yes</Enforce></Cabling>", "needs a <Plan>"),
    ("<Port>1</Port>", "mlx5_0:1"),
    ("<LogLevel>warn</LogLevel>", "did you mean warning"),
    ("<LogLevel>\u009b2J</LogLevel>", '"?2J"'),
    ("<Priority>1</Lmc>", "not well-formed"),
    ("# a comment\n\n", "stray text"),
], ids=lambda value: value[:30])
def test_an_error_names_the_line_and_the_cause(check, line, complaint):
    [error] = check(f"<Config>\n\n{line}\n</Config>")["errors"]
    assert "/fm.xml:3: " in error and complaint in error


def test_a_long_value_does_not_push_the_cause_out_of_the_message(check):
    for path in check("<Config/>")["settings"]:
        for error in check(as_xml({path: "9" * 600}))["errors"]:
            assert "9" * 100 not in error or path in ("NodeNameMap", "Security/KeyFile",
                                                      "Cabling/Plan"), path


def test_all_errors_are_reported_at_once(check):
    assert len(check("<Config><A/><B/><Priority>x</Priority></Config>")["errors"]) == 3
    assert len(check("<Config>" + "<A/>" * 10000 + "</Config>")["errors"]) == 20


@pytest.mark.parametrize("content, complaint", [
    ("", "empty"), (" \n", "empty"), (SAMPLE[:90], "not well-formed"), ("<Fm/>", "<Config>"),
    ("<Config>" + "<a>" * 100000, "not well-formed"), (" " * (17 << 20), "16 MiB"),
    ('<!DOCTYPE Config [<!ENTITY p SYSTEM "other.txt">]><Config><Port>&p;</Port></Config>',
     "entities are not allowed"),
    *[(f"<Config>{junk * 250001}</Config>", "250000") for junk in ("<a/>", "<!---->", "<?a?>")],
    ("<Config><a " + " ".join(f'a{i}=""' for i in range(250001)) + "/></Config>", "250000"),
], ids=range(11))
def test_a_file_that_is_no_config(check, content, complaint):
    [error] = check(content)["errors"]
    assert complaint in error and "XML_PARSE" not in error


def test_a_setting_without_effect_is_pointed_out(check):
    [warning] = check(as_xml({"Requests/MaxPerNode": 8, "Requests/MaxParallel": 4}))["warnings"]
    assert "MaxPerNode" in warning and "no effect" in warning


def test_the_schema_knows_every_setting_and_no_other(check, tmp_path):
    def is_valid(content):
        (tmp_path / "schema.xml").write_text(content)
        return run("xmllint", "--noout", "--schema", ROOT / "etc/fm.xsd",
                   tmp_path / "schema.xml").returncode == 0

    settings = check("<Config/>")["settings"]
    assert all(map(is_valid, [as_xml(settings), SAMPLE, (ROOT / "etc/fm.xml").read_text()]))
    assert not is_valid(SAMPLE.replace("90s", "90"))
    names = re.findall(r'element name="(\w+)" type', (ROOT / "etc/fm.xsd").read_text())
    assert is_valid(POLICY)
    paths = [path for path in check(POLICY)["settings"] if path != "PathRules/order"]
    assert [name for name in names if name != "Name"] == [
        place[-1] for place in dict.fromkeys(
            (path.split("/")[0], path.split("/")[-1]) for path in paths)]


def test_the_manual_gives_every_default(check):
    manual = (ROOT / "docs/reference/configuration.md").read_text().partition("## Groups")[0]
    assert dict(re.findall(r"^\| `([\w/]+)` \| `(\S+)` \|", manual, re.M)) == check(
        "<Config/>")["settings"]


def test_fm_does_not_start_on_bad_settings(tmp_path):
    config = tmp_path / "fm.xml"
    common = [FM, "--run-dir", tmp_path, "--port", "absent0", "--config", config]
    missing = run(*common)
    assert missing.returncode == 78 and "No such file" in missing.stderr
    config.write_text("<Config/>")
    wrong = run(*common, "--priority", "99")
    assert wrong.returncode == 64 and "--priority: 99 is out of range" in wrong.stderr


@pytest.mark.parametrize("variant", [
    POLICY.upper().replace("0X", "0x"), POLICY.replace("\n", "\r\n").encode("utf-16"),
    POLICY.replace("0x0001", "0x8001"), POLICY.replace("0x0001", "1"), POLICY.replace("40%", "40"),
    POLICY.replace("0x12 0x11", "0000:0000:0000:0011</Guid><Guid>18,\n0x11"),
    POLICY.replace("100Gb/s", "100").replace("false", "off"),
    POLICY.replace("0x10-0x1f", "16-31").replace("601b::", "601b:8001::1"),
    re.sub(r"(  <Group>.*\n)(  <Group>.*\n)", r"\2</Groups><Groups>\1", POLICY),
], ids=range(9))
def test_the_same_policy_gives_the_same_hash(check, variant):
    assert check(variant) == check(POLICY) and check(POLICY)["valid"]


def test_every_part_of_a_policy_changes_the_hash(check):
    edits = [("gpu*", "cpu*"), ("0x12", "0x13"), ("router", "switch"), ("0x0001", "2"),
             (">hosts<", ">all<"), ("4096", "2048"), ("100G", "56G"), ("false", "true"),
             (">3<", ">4<"), ("40%", "41%"), ("0x1f", "0x20"), ("/32", "/48"), ("bulk", "other")]
    hashes = {check(POLICY.replace(*edit))["config_sha256"] for edit in edits + [("", "")]}
    assert len(hashes) == len(edits) + 1


def one_more(element, body):
    return f"</{element}>\n</", f"</{element}><{element}>{body}</{element}>\n</"


@pytest.mark.parametrize("edit, line, complaint", [
    (("<Full>store", "<Full>stor"), 7, 'no such <Group>; the nearest is "store"'),
    (("<Include>gpu", "<Include>store"), 4, '"store" includes itself'),
    (one_more("Group", "<Name>GPU</Name>"), 4, 'same <Name> as "gpu" on line 3'),
    (one_more("Group", "<Name>all</Name>"), 4, "built in"),
    (one_more("Group", ""), 4, "needs a <Name>"),
    (("0x12", "node7"), 3, "not a GUID"),
    (("router", "storage"), 4, "not host, switch or router"),
    (("<Name>a<", "<Name>a b<"), 7, "no space"),
    (("0x0001", "0x8000"), 7, "not a P_Key"),
    (("<PKey>0x0001</PKey>", ""), 7, "needs a <PKey>"),
    (one_more("Partition", "<Name>b</Name><PKey>0x8001</PKey><Full>all</Full>"), 8,
     '"b" has the same <PKey> as "a"'),
    (("<Mtu>4096</Mtu>", "<Mut>4096</Mut>"), 8, "nearest valid name is <Mtu>, in <Partition>"),
    (("100Gb/s", "99"), 8, "not a link's rate"),
    (("<Partitions>", "<Partition/><Partitions>"), 6, "belongs directly in <Partitions>"),
    (("<QoS>", "<QoS><Group/>"), 10, "holds only <Class>"),
    (("40%", "101%"), 11, "from 1% to 100%"),
    (("0x10-0x1f", "0x1f-0x10"), 12, "not a service id"),
    (("ff12", "fe80"), 12, "not an MGID"),
    (one_more("Class", "<Name>x</Name><SL>4</SL><Share>61</Share>"), 12, '"x", the shares add up'),
    (one_more("Class", "<Name>x</Name><SL>3</SL>"), 12, 'same <SL> as "bulk"'),
    (one_more("Class", "<Name>x</Name><SL>4</SL><Partition>a</Partition>"), 12, "both claim a"),
    (one_more("Class", "<Name>x</Name><SL>4</SL><ServiceId>0x1f</ServiceId>"), 12, "id 0x1f"),
    (("<QoS>", "<Routing><Lanes>8</Lanes></Routing><QoS>"), 11, '"bulk" does not fit'),
    *[(("gpu*", pattern), 3, "not a range of numbers")
      for pattern in ("gpu[01-16]", "gpu[1-16]*", "r[1-4]n[1-3,7]")],
], ids=range(26))
def test_a_policy_that_cannot_work_is_refused_by_name(check, edit, line, complaint):
    [error] = check(POLICY.replace(*edit))["errors"]
    assert f"/fm.xml:{line}: " in error and complaint in error


@pytest.mark.parametrize("lanes", [0, 8, 9, 15])
def test_no_more_lanes_are_taken_than_the_router_has(check, lanes):
    answer = check(f"<Config><Routing><Lanes>{lanes}</Lanes></Routing></Config>")
    assert answer["valid"] == (lanes == 8)


def test_lanes_on_the_command_line_must_leave_room_for_the_classes(tmp_path):
    (tmp_path / "fm.xml").write_text(POLICY)
    result = run(FM, "--run-dir", tmp_path, "--state-dir", tmp_path, "--port", "absent0",
                 "--config", tmp_path / "fm.xml", "--lanes", "8")
    assert result.returncode == 78 and '"bulk" does not fit' in result.stderr


def test_a_list_may_name_every_host_of_a_large_cluster(check):
    names = [f"node{number}" for number in range(40000)] + ['"a b"']
    answer = check(as_xml({"Routing/HostOrder": ",\n".join(names)}))
    assert answer["changed"] == {"Routing/HostOrder": " ".join(names)}
    assert "not closed" in check(as_xml({"Routing/Roots": '"a'}))["errors"][0]


def test_the_manuals_examples_are_valid(check):
    examples = re.findall(r"```xml\n(<Config>.*?)```",
                          (ROOT / "docs/reference/configuration.md").read_text(), re.S)
    assert [(answer["valid"], answer["warnings"]) for answer in map(check, examples)] == [
        (True, [])] * 2


@pytest.mark.parametrize("content", [
    b'<?xml version="1.0" encoding="EUC-JP"?><Config>\xff\xff\xff\xff</Config>',
    b"\0\0\0<\xff\xff\xff\xff\0\0\0a",
    "<Config>".encode("utf-16") + b"\x00\xd8<\x00/\x00"])
def test_a_broken_encoding_gives_one_error_and_no_stray_output(tmp_path, content):
    (tmp_path / "fm.xml").write_bytes(content)
    result = run(FMCTL, "--json", "check", tmp_path / "fm.xml")
    assert (len(json.loads(result.stdout)["errors"]), result.stderr) == (1, "")
