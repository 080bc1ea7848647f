"""fm's SA on Omni-Path, as the vendor's unmodified tools and fmctl see it."""
import json
import re

from harness.daemon import FMCTL, Daemon
from harness.marks import needs_tools
from harness.omni_path import Judges

POLICY = """
<Routing><Lanes>2</Lanes></Routing>
<Partitions>
  <Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full></Partition>
  <Partition><Name>green</Name><PKey>5</PKey><Full>hosts</Full></Partition>
</Partitions>
<QoS><Class><Name>io</Name><SL>2</SL><Share>30%</Share><Partition>green</Partition></Class></QoS>"""


def on(sim, host, *words):
    result = sim.run(FMCTL, "--run-dir", sim.scratch, "--json", *words, host=host)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


@needs_tools
def test_the_tools_read_every_record_and_find_no_fault(serve):
    sim = serve("ft2:4", "--omni-path", "--hosts", "--managing-hosts", 50)
    fm = Daemon(sim, settings=POLICY).wait_until_master()
    sim.wait_sound()
    judges = Judges(sim)
    judges.assert_queries()
    judges.assert_routes()
    assert not judges.has_credit_loop("-Q")
    assert "Number of MC Groups: 3" in judges.report("mcgroups")
    for record in ["scsl", "scsc", "scvlnt"]:
        assert "LID: 0x" in judges.run("opasaquery", "-o", record)
    for record in ["node", "portinfo"]:
        assert "LID: 0x" in judges.run("opasaquery", "--IB", "-o", record)

    counts = re.findall(r"Number of ([\w ]+): (\d+)", judges.run("opasaquery", "-o", "fabricinfo"))
    assert dict(counts) == {"HFIs": "8", "Switches": "6", "Links": "16", "HFI Links": "8",
                            "ISLs": "8", "Degraded Links": "0", "Omitted Links": "0"}
    green = judges.run("opasaquery", "-o", "vfinfo", "-d", "green")
    assert re.search(r"PKey: 0x8005 +SL: 2 .*Bandwidth: +30%", green, re.S), green

    trace = judges.run("opasaquery", "-o", "trace", "-l", fm.lid("node00007"))
    names = {node["guid"]: node["name"] for node in fm.ask("nodes")["nodes"]}
    hops = [names[guid].split()[0] for guid in re.findall(r"NodeID: (\w+)", trace)]
    assert re.fullmatch(r"node00000 leaf000 spine00\d leaf003 node00007", " ".join(hops))
    fm.stop()


def test_services_and_names_work_from_a_host_that_may_not_manage(serve):
    sim = serve("ft2:4", "--omni-path", "--managing-hosts", 0)
    fm = Daemon(sim).wait_until_master()
    on(sim, "node00003", "service", "register", "db")
    [service] = on(sim, "node00005", "service", "list", "--sa")["services"]
    assert service["name"] == "db"
    for answer in [on(sim, "node00005", "resolve", "--sa", "db", "node00003"),
                   fm.ask("resolve", "db", "node00003")]:
        assert [(row["path"]["dlid"], row["path"]["pkey"], row["path"]["mtu"])
                for row in answer["names"]] == [(fm.lid("node00003"), "0x8001", 10240)] * 2
    on(sim, "node00003", "service", "delete", "db")
    assert fm.ask("service", "list") == {"services": []}
    fm.stop()
