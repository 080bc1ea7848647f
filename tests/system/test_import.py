"""`fmctl import` on files alone.

tests/fmsim/takeover/test_import.py compares it with the managers.
"""
import fnmatch
import json
import random
import re

import pytest

from harness.daemon import FMCTL, run
from harness.processes import ROOT

SAMPLES = ROOT / "tests/import"
OPENSM_FILES = ["opensm.conf", "partitions.conf", "qos-policy.conf"]
GUID = "0x0002c90300000021"


@pytest.fixture
def convert(tmp_path):
    """The answer for files with these contents, and the settings that fm reads from its XML."""
    def convert_files(*contents, options=()):
        paths = [tmp_path / f"file{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = run(FMCTL, "--json", "import", *options, *paths)
        answer = json.loads(result.stdout)
        assert result.returncode == ("error" in answer), result.stderr
        if "xml" in answer:
            (tmp_path / "fm.xml").write_text(answer["xml"])
            checked = json.loads(run(FMCTL, "--json", "check", tmp_path / "fm.xml").stdout)
            answer["settings"] = checked["changed"]
        return answer
    return convert_files


def noted(answer, kind):
    return [note["setting"] for note in answer["notes"] if note["kind"] == kind]


def opafm(common="", groups="", members="All"):
    return f"""<Config><Common>{common}<DeviceGroups>{groups}</DeviceGroups>
        <VirtualFabrics><VirtualFabric><Name>v</Name><Enable>1</Enable><PKey>1</PKey>
        <Member>{members}</Member></VirtualFabric></VirtualFabrics></Common></Config>"""


def policy_for(ports, name="a"):
    return (f"port-groups\nport-group\nname: {name}\nport-name: {ports}\nend-port-group\n"
            "end-port-groups\nqos-ulps\ndefault : 0\nend-qos-ulps\n")


@pytest.fixture
def opensm_defaults(tmp_path):
    run("opensm", "-F", "/dev/null", "-c", tmp_path / "defaults")
    return (tmp_path / "defaults").read_text()


def test_defaults_give_an_empty_config_and_no_note(convert, opensm_defaults):
    answer = convert(opensm_defaults, "Default=0x7fff, ipoib : ALL=full, SELF=full ;")
    assert (answer["xml"], answer["notes"]) == ("<Config/>\n", [])


def test_no_changed_option_is_dropped_silently(convert, opensm_defaults):
    options = dict(re.findall(r"^(\w+) (.*)", opensm_defaults, re.M))
    assert len(options) > 140
    others = {"TRUE": "FALSE", "FALSE": "TRUE", "0 0": "0 2", "4": "6", "0x07": "4"}
    answer = convert("".join(f"{name} {others.get(usual, '4')}\n" for name, usual in options.items()
                             if name != "qos"))
    assert not noted(answer, "unknown")
    carried = options.keys() - {note["setting"].split()[0] for note in answer["notes"]}
    assert carried == set("""qos allow_both_pkeys no_partition_enforcement m_key_lease_period lmc
        vl_stall_count leaf_vl_stall_count max_op_vls sweep_interval sm_priority perfmgr
        transaction_timeout transaction_retries perfmgr_sweep_time_s node_name_map_name""".split())
    assert len(answer["settings"]) == 8 and "<MKeyLease>4s<" in answer["xml"]


def test_options_are_carried_over_in_fm_s_units(convert):
    answer = convert(f"""guid {GUID}\nlmc 2\nsm_priority 0xf\npacket_life_time 0x14\nmax_op_vls 3
        leaf_head_of_queue_lifetime 0x0e\ntransaction_timeout 500\ntransaction_retries 5
        sweep_interval 0\nmax_wire_smps 64\nvirt_enabled 2\nsome_novelty 2\n""")
    assert answer["settings"] == {
        "Port": GUID, "Priority": "15", "Subnet/Lmc": "2", "Links/MaxVLs": "4",
        "Links/SwitchLifetime": "infinite", "Links/HostHoqLife": "67.1ms",
        "Requests/RespTimeout": "500ms", "Requests/MaxAttempts": "6", "Requests/MaxParallel": "64"}
    assert noted(answer, "dropped") == ["sweep_interval 0", "virt_enabled 2"]
    assert noted(answer, "unknown") == ["some_novelty 2"]


NVIDIA_DEFAULTS = {
    "max_wire_smps": 32, "transaction_timeout": 100, "scatter_ports": 8, "m_key_lease_period": 60,
    "max_seq_redisc": 4, "hm_num_reboots": 10, "hm_sw_noisy_action": "report", "ar_mode": 3,
    "virt_max_ports_in_process": 64, "smp_threads": 0, "rtr_pr_mtu": 255, "sharp_enabled": 0,
    "sa_etm_max_num_mcgs": 0, "held_back_sw_file": "(null)", "max_op_vls_ca": 0, "reports": 2,
    "standalone": 1}


def as_options(options):
    return "".join(f"{name} {value}\n" for name, value in options.items())


def test_nvidia_s_defaults_count_only_in_nvidia_s_file(convert):
    answer = convert(as_options(NVIDIA_DEFAULTS))
    assert answer["xml"] == "<Config/>\n"
    assert [note["setting"] for note in answer["notes"]] == ["adaptive routing"]
    answer = convert("transaction_timeout 100\nscatter_ports 8\n")
    assert answer["settings"] == {"Requests/RespTimeout": "100ms"}
    assert noted(answer, "dropped") == ["scatter_ports 8"]
    assert "<MKeyLease>0" not in convert(as_options(NVIDIA_DEFAULTS | {"m_key": 5}))["xml"]


def test_turning_off_what_fm_lacks_is_not_listed(convert):
    features = ["sharp_enabled", "mlnx_congestion_control", "virt_enabled", "vs_key_enable",
                "fast_recovery_enabled"]
    static = {"lmc": 0, "ar_mode": 0, "shield_mode": 0}
    assert convert(as_options(static | dict.fromkeys(features, 1)))["notes"] == []
    assert len(noted(convert(as_options(static | dict.fromkeys(features, 2))), "dropped")) == 5


@pytest.mark.parametrize("text, first", [
    ("routing_engine ar_updn", ["adaptive routing"]),
    ("routing_engine ftree,dfp2", ["adaptive routing"]),
    ("routing_engine (null)\nar_mode 3\nvirt_enabled 2", ["adaptive routing", "virtual ports"]),
    ("routing_engine updn\nevent_plugin_name armgr", ["adaptive routing"]),
    ("routing_engine updn\nar_mode 3\nvirt_enabled 2", ["virtual ports"]),
    ("routing_engine ar_updn\nar_mode 0\nshield_mode 0", []),
    ("routing_engine ar_updn\nar_mode 0\nshield_mode 0\nhbf_sl_mask 0x0000", []),
    ("routing_engine ar_updn\nar_mode 0\nshield_mode 0\nhbf_sl_mask 0xFFFF", ["adaptive routing"]),
    ("routing_engine ftree\nadv_routing_engine ar_tree", ["adaptive routing"]),
    ("routing_engine updn\nadv_routing_engine auto", []),
    ("routing_engine updn\nshield_mode 2", ["adaptive routing"]),
    ("routing_engine (null)", []),
])
def test_what_the_old_sm_leaves_in_the_hardware_is_the_first_thing_to_do(convert, text, first):
    assert noted(convert(f"sm_key 0x1234\n{text}\n"), "todo")[:-1] == first


def test_what_a_site_changed_in_nvidia_s_file_is_carried_over_or_listed(convert):
    changed = dict.fromkeys(NVIDIA_DEFAULTS, 99) | {
        "sa_enhanced_trust_model": "TRUE", "max_neighbor_mtu": 4, "routing_engine": "ar_updn"}
    answer = convert(as_options(changed))
    assert answer["settings"] == {"Requests/MaxParallel": "99", "Requests/RespTimeout": "99ms",
                                  "SA/MaxGroups": "99", "Links/MaxMtu": "2048"}
    reasons = {note["setting"].split()[0]: note["reason"] for note in answer["notes"][1:]}
    assert len(reasons) == len(changed) - 4 and "no adaptive routing" in reasons["routing_engine"]


@pytest.mark.parametrize("text", [
    "lmc {}\n", "PRIORITY={}\n", "a={}, ipoib : ALL ;\n", "qos-ulps\ndefault : {}\nend-qos-ulps\n",
    GUID + " {0} {0}\n"], ids=["options", "service", "partitions", "policy", "guid2lid"])
def test_a_file_may_come_twice_but_two_of_a_kind_are_not_merged(convert, text):
    assert convert(text.format(1), text.format(1))["xml"] == convert(text.format(1))["xml"]
    assert re.search("file0 and .*file1 are both", convert(text.format(1), text.format(2))["error"])


@pytest.mark.parametrize("option, content", [
    ("per_module_logging_file", "osm_sm.c 0x08\n"), ("prefix_routes_file", "* *\n"),
    ("pgrp_policy_file", "port-group\nname: roots\nend-port-group\n"),
    ("device_configuration_file", "mode: all;\n"), ("root_guid_file", "root_switches\n")])
def test_the_other_files_of_opensm_s_folder_are_listed_and_not_refused(convert, option, content):
    answer = convert(f"lmc 1\n{option} /etc/opensm/file1\n", content)
    assert answer["settings"] == {"Subnet/Lmc": "1"}
    assert any(note["file"].endswith("file1") for note in answer["notes"])


def test_the_service_s_settings_override_opensm_conf(convert):
    answer = convert(f'PRIORITY=15\nGUIDS=\'{GUID}\'\nOPTIONS="-Q"\n', "sm_priority 3\n", "#\n")
    assert answer["settings"] == {"Port": GUID, "Priority": "15"}
    assert noted(answer, "todo") == ["OPTIONS"] and "sm_priority 3" in noted(answer, "dropped")


def test_arbitration_becomes_shares(convert):
    answer = convert("qos TRUE\nqos_vlarb_high 0:0\nqos_vlarb_low 0:100,1:50,1:25,2:75,3:0\n")
    assert answer["settings"] == {"QoS/sl1/SL": "1", "QoS/sl1/Share": "30%",
                                  "QoS/sl2/SL": "2", "QoS/sl2/Share": "30%"}


@pytest.mark.parametrize("content", [
    "m_key 0xfeedbeef\nsm_key 0xfeedbeef\nsa_key 0xfeedbeef\n"
    "key_mgr_seed 0xfeedbeef\nm_key 0xfeed\n",
    "<Config><Common><Sm><SmKey>0xfeedbeef</SmKey><MKey>0xfeedbeef</MKey></Sm></Common></Config>"])
def test_keys_are_never_shown_and_the_result_works_once_they_are_filed(convert, tmp_path, content):
    answer = convert(content, *[f"{GUID} 0x000000000000feed\n"] * content.startswith("m_key"))
    assert "feed" not in json.dumps(answer).replace(str(tmp_path), "") and noted(answer, "todo")
    keys = tmp_path / "keys"
    keys.write_text("m_key = 0xfeedbeef\n")
    keys.chmod(0o600)
    (tmp_path / "fm.xml").write_text(
        re.sub(r".*(<!--|-->).*", "", answer["xml"]).replace("/etc/fm/fm.keys", str(keys)))
    checked = json.loads(run(FMCTL, "--json", "check", tmp_path / "fm.xml").stdout)
    assert checked["changed"]["Security/MKey"] == "shared"


def test_a_key_in_the_wrong_file_is_not_shown_either(convert):
    assert noted(convert("a=1, m_key 0xfeedbeef : ALL ;"), "dropped") == ["m_key"]


def test_lists_of_guids_are_told_apart(convert):
    answer = convert("cn_guid_file /etc/file1\nguid_routing_order_file /etc/file2\n",
                     "0x0002c90300000001\n", "0x0002c90300000002\n", "0x0002c90300000003 spine\n",
                     "0x0002c90300000004 0x0010 0x0013\n", '0x0002c90300000005 "leaf"\n')
    assert [file["format"] for file in answer["files"]] == [
        "opensm.conf", "compute nodes", "host order", "root GUIDs", "guid2lid", "node-name-map"]
    assert answer["settings"].pop("NodeNameMap").endswith("/file5")
    assert answer["settings"] == {"Subnet/FixedLids": "0x0002c90300000004=16",
                                  "Routing/Roots": "0x0002c90300000003",
                                  "Routing/HostOrder": "0x0002c90300000002"}


def test_a_file_that_opensm_conf_names_is_asked_for(convert):
    answer = convert("partition_config_file /srv/p.conf\nroot_guid_file /srv/roots\n")
    assert noted(answer, "todo") == ["partition_config_file /srv/p.conf",
                                     "root_guid_file /srv/roots"]


@pytest.mark.parametrize("contents", [
    ["qos FALSE\n", "qos-ulps\n default : 3\nend-qos-ulps\n"],
    ["qos-ulps\n sdp : 3\nend-qos-ulps\n"],
    *(["Default=0x7fff, ipoib : ALL=full ;", f"qos-ulps\ndefault : 3\nipoib, pkey {keys} : 1\n"
       "end-qos-ulps\n"] for keys in ("0x55", "0xffff, 2", "0x7ffe-0x7fff")),
    ["lmc 0\n", "Default=0x7fff, ipoib, sl=3 : ALL=full;"]])
def test_service_levels_that_opensm_ignores_are_left_out_and_named(convert, contents):
    answer = convert(*contents)
    assert answer["settings"] == {} and len(noted(answer, "dropped")) == 1


@pytest.mark.parametrize("save", [
    lambda text: ("\ufeff" + text.replace("\n", " \r\n")).encode(),
    lambda text: text.encode("utf-16"),
    lambda text: text.upper().encode(),
    lambda text: text.replace("\n", " # \u201cnew\u201d\u00a0\n").encode(),
    lambda text: f"root@sm1:~# cat file\nOur settings\n========\n{text}".encode(),
], ids=["CRLF", "UTF-16", "capitals", "pasted comments", "banner"])
def test_files_read_the_same_however_they_are_saved(convert, save):
    texts = [(SAMPLES / name).read_text() for name in OPENSM_FILES]
    assert convert(*map(save, reversed(texts)))["xml"] == convert(*texts)["xml"]


@pytest.mark.parametrize("content, kind", [
    ("lmc 1\n", "opensm.conf"), ("sm_priority 3\nevent_plugin_options a=b:c\n", "opensm.conf"),
    ("PORTS=ALL\n", "the service's settings"),
    (f"ib_link=1 :\n{GUID},\n0x22,\n0x23 ;\n", "partitions.conf"),
    (f"{GUID} 0x0001 0x0001\n", "guid2lid"), (f"{GUID} 0x0000000000000001\n", "guid2mkey"),
    (f'guid name\n{GUID} "spine"\n0x22\n', "root GUIDs"),
    (f'{GUID} "spine"\n0x22 leaf\n0x23 leaf\n', "node-name-map"),
    (f"{GUID}:1 0x22:7\n", "neighbors"), ("SwitchName=s0 Nodes=n[1-4]\n", "topology.conf"),
    (f"torus 4 4 1\nxp_link {GUID} 0x22\n", "torus-2QoS.conf"),
], ids=range(11))
def test_a_file_is_known_by_its_content(convert, content, kind):
    assert [file["format"] for file in convert(content)["files"]] == [kind]


@pytest.mark.parametrize("content, complaint", [
    ("a=1 : ALL ;\nb=2 : node7 ;", ':2: "node7" is not a port GUID'),
    ("a=1 : ALL\nb=2 : ALL ;", ":2: \"b\" is not a port GUID"),
    ("a=1 : ALL ;\nb=0x12345 : ALL ;", ':2: "0x12345" is not a P_Key'),
    ("a=1 : ALL ;\nb=2, ipoib ;", ":2: a colon must follow"),
    ("qos-ulps\ndefault : 16\nend-qos-ulps", ':2: "16" is not an SL'),
    ("qos-ulps\ndefault : 0\nnfs : 1\nend-qos-ulps", ":3: this is no rule of qos-ulps"),
    ("qos-ulps\ndefault : 0", ":1: this qos-ulps has no end-qos-ulps"),
    ("qos-levels\nqos-level\nmtu: 4", ':3: "mtu" is no keyword'),
    (opafm(members="Nobody"), ':3: <Member>: "Nobody" is not defined'),
    (opafm(groups="<DeviceGroup><Name>All</Name><IncludeGroup>All</IncludeGroup></DeviceGroup>"),
     "would include itself"),
    ("<Config><Priority>1</Priority></Config>", "is no opafm.xml"),
    ("<!DOCTYPE x><Config/>", "not allowed"),
    ("Dear colleague,\nhow are you?", "this is no opensm.conf"),
    (b"\x1f\x8b\x08\x00\x00", "not text"),
    ("lmc 0\n".encode("utf-16-le"), ":1: not text: it holds a NUL byte"),
    ("lmc 0\nsm_priority\u00a05\n", ":2: the line holds a no-break space"),
    (opafm(members="All\u00a0"), ":3: the line holds a no-break space"),
    (f"{GUID}\n0x22 7\n", ":1: a LID must follow"),
    ("\n", "the file is empty"),
    (policy_for("left/P0"), ':4: "left/P0" is not a value'),
    ("lmc 0\n" * 20001, ":20001: an opensm.conf may have"),
    (f"{GUID}\n" + "x\n" * 70000, "is it the right file?"),
], ids=range(22))
def test_bad_files_are_refused_with_place_and_cause(convert, content, complaint):
    error = convert(content)["error"]
    assert "file0" in error and complaint in error


@pytest.mark.parametrize("name", ["rack #1", "a, b", "mf0;sw:x/u1", "</name>&amp;"])
def test_a_quoted_name_may_hold_any_sign(convert, name):
    settings = convert(policy_for(f'"{name}/P1", "next/P2" # "remark/P3"'))["settings"]
    assert [value.strip('"') for path, value in settings.items()
            if path.endswith("/Description")] == [name, "next"]


def test_hostile_text_stays_text(convert, tmp_path):
    evil = "x</Name>-->&\x1b[2J\u202e"
    answer = convert(f"lmc 0\nqos TRUE\nnode_name_map_name /{evil}\nan_option {evil}\n",
                     f"{evil}=1, {evil} : {GUID}={evil} ;\n", policy_for(f'"{evil}/P1"', evil))
    assert sum(path.endswith("/PKey") for path in answer["settings"]) == 2
    result = run(FMCTL, "import", *tmp_path.glob("file*"))
    assert all(map(str.isprintable, (result.stdout + result.stderr).split("\n")))
    assert result.stdout.count("-->") == 1 and "an_option x</Name>" in result.stderr


def test_instances_override_what_is_common(convert):
    text = (SAMPLES / "opafm.xml").read_text()
    first, second = convert(text), convert(text, options=["--instance", "fm1"])
    assert first["settings"]["Priority"] == "8" and "Partitions/storage/PKey" in first["settings"]
    assert "AdaptiveRouting/Threshold 5" in noted(first, "dropped")
    assert (second["settings"]["Priority"], second["settings"]["Port"]) == ("3", "hfi1_1:1")
    assert "Partitions/storage/PKey" not in second["settings"]
    assert noted(convert(text.replace("<Start>0</Start><Name>", "<Name>")), "todo") == ["fm1"]
    assert "no <Fm> has" in convert(text, options=["--instance", "fm7"])["error"]


def test_ranges_of_numbers_match_just_their_names(convert):
    chance = random.Random(1)
    ranges = [(*sorted(chance.randrange(10 ** chance.randint(1, 3)) for _ in range(2)),
               chance.choice([0, 4])) for _ in range(60)] + [(0, 999, 0), (0, 999, 4)]
    groups = "".join(f"<DeviceGroup><Name>g{number}</Name>"
                     f"<NodeDesc>n[{first:0{width}}-{last:0{width}}]</NodeDesc></DeviceGroup>"
                     for number, (first, last, width) in enumerate(ranges))
    members = "</Member><Member>".join(f"g{number}" for number in range(len(ranges)))
    settings = convert(opafm(groups=groups, members=members))["settings"]
    names = [f"n{value:0{width}}" for value in range(1100) for width in (0, 4)]
    for number, (first, last, width) in enumerate(ranges):
        patterns = settings[f"Groups/g{number}/Description"].split()
        assert {name for pattern in patterns for name in fnmatch.filter(names, pattern)} == {
            f"n{value:0{width}}" for value in range(first, last + 1)}


def test_the_xml_goes_to_stdout_and_the_notes_to_stderr():
    result = run(FMCTL, "import", SAMPLES / "opensm.conf")
    assert result.stdout.startswith("<Config>\n") and result.stdout.endswith("</Config>\n")
    assert "opensm.conf:8: routing_engine ftree,updn: fm finds a routing" in result.stderr
