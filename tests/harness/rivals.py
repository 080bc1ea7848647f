"""Several subnet managers on one simulated fabric, as outside tools see them."""
import re
import subprocess

from harness.daemon import Daemon
from harness.fmsim import Json, Simulator
from harness.ibsim import Ibsim
from harness.processes import wait_until

Fabric = Ibsim | Simulator


def start_opensm(fabric: Fabric, host: str, *options: str | int) -> "subprocess.Popen[bytes]":
    home = fabric.scratch / f"opensm-{host}"
    home.mkdir(exist_ok=True)
    return fabric.start("opensm", "-f", home / "log", *options, host=host, log=home / "output",
                        env={"OSM_CACHE_DIR": str(home), "OSM_TMP_DIR": str(home)})


def port_info(fabric: Fabric, host: str) -> dict[str, str]:
    printed = fabric.output("smpquery", "-D", "portinfo", 0, 1, host=host)
    return dict(re.findall(r"(?m)^(\w+):\.+(.*)$", printed))


def is_managed_from(fabric: Fabric, host: str, witness: str) -> bool:
    """Whether the witness is Active, and has been told that its SM is on 'host'."""
    seen = port_info(fabric, witness)
    return seen["LinkState"] == "Active" and seen["SMLid"] == port_info(fabric, host)["Lid"]


def state_on(fabric: Fabric, host: str, witness: str) -> str:
    """What `sminfo` says of the SM on 'host', such as "MASTER"; "" if it gets no answer."""
    try:
        printed = fabric.output("sminfo", port_info(fabric, host)["Lid"], host=witness)
    except AssertionError:
        return ""
    return printed.rsplit("SMINFO_", 1)[-1].strip()


def lids(fabric: Fabric, witness: str) -> set[tuple[str, str]]:
    ports = fabric.output("ibnetdiscover", "-p", host=witness)
    return set(re.findall(r"(?m)^(?:CA|SW)\s+(\d+)\s+\d+ (0x\w+)", ports))


def routes(fabric: Fabric, witness: str) -> set[tuple[str, str, str]]:
    """The switch, the LID and the exit port of every entry."""
    printed = fabric.output("dump_fts", "-n", host=witness)
    tables = re.split(r"Unicast lids .* guid (0x\w+)", printed)
    return {(switch, lid, port) for switch, table in zip(tables[1::2], tables[2::2])
            for lid, port in re.findall(r"(?m)^(0x\w{4}) (\d+)", table)}


def memberships(fabric: Simulator, witness: str) -> set[tuple[str, str, str]]:
    """The MGID, port GID and MLID of each."""
    records = fabric.output("saquery", "--smkey", 1, "MCMR", host=witness)
    return set(re.findall(r"(?s)MGID\.+(\S+)\s+PortGid\.+(\S+).*?mlid\.+(\S+)", records))


def others(fm: Daemon) -> list[Json]:
    return [sm for sm in fm.ask("sms")["sms"] if not sm["self"]]


def wait_until_warm(master: Daemon) -> None:
    wait_until(lambda: [sm["copy"] for sm in others(master)] == ["current"], "a current copy")
