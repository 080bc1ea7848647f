"""Debian in QEMU, with no network, whose InfiniBand adapter is a port of fmsim."""
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from harness.fmsim import Simulator
from harness.processes import BUILD, ROOT, stop

IMAGE = ROOT / "build" / "guest"
SLOT = "/sys/bus/platform/drivers/fmwire"
# Emulation is slow, and more so on a busy machine.
PATIENCE = 180
KERNEL_OPTIONS = """root=/dev/vda rw fsck.mode=skip console=ttyS0 quiet panic=-1 oops=panic
    mitigations=off systemd.mask=systemd-logind.service
    modprobe.blacklist=drm,fuse,dm_mod,kvm_amd,ib_iser,rpcrdma"""


class Guest:
    """Its disk is thrown away at the end. It sees 'share' as /mnt, and cannot write there."""

    def __init__(self, fabric: Simulator, scratch: Path) -> None:
        self.share = scratch / "share"
        self.console = scratch / "console"
        shutil.copytree(ROOT / "tests/kernel/guest", self.share)
        shutil.copy(BUILD / "module/fmwire.ko", self.share)

        self.unanswered = ""
        self.shell, guests_shell = socket.socketpair()
        self.shell.settimeout(2 * PATIENCE)
        wire, guests_wire = socket.socketpair()
        with guests_shell, wire, guests_wire:
            self.bridge = subprocess.Popen(fabric.command(BUILD / "tests/bridge", wire.fileno()),
                                           pass_fds=[wire.fileno()])
            self.qemu = self.boot({"shell": guests_shell.fileno(), "wire": guests_wire.fileno()})

    def boot(self, ports: dict[str, int]) -> "subprocess.Popen[bytes]":
        words = shlex.split("""
            setpriv --pdeathsig KILL
            qemu-system-x86_64 -accel tcg -smp 2 -m 1G -nodefaults -display none -no-reboot
            -nic none -device virtio-serial -kernel vmlinuz -initrd initrd.img
            -drive file=root.ext2,format=raw,if=virtio,snapshot=on
            """)
        words += ["-append", " ".join(KERNEL_OPTIONS.split()), "-serial", f"file:{self.console}",
                  "-virtfs",
                  f"local,path={self.share},mount_tag=share,security_model=none,readonly=on"]
        for name, descriptor in ports.items():
            words += ["-chardev", f"socket,id={name},fd={descriptor}",
                      "-device", f"virtserialport,chardev={name},name={name}"]
        return subprocess.Popen(words, cwd=IMAGE, stdin=subprocess.DEVNULL,
                                pass_fds=list(ports.values()))

    def close(self) -> None:
        stop(self.qemu)
        stop(self.bridge)
        self.shell.close()

    def attempt(self, command: str) -> tuple[int, str]:
        """The exit status and all the output of one line of shell."""
        assert "\n" not in command
        assert self.bridge.poll() is None, "the bridge has died"
        assert not self.unanswered, f"the guest has not answered {self.unanswered}"
        self.unanswered = command
        self.shell.sendall(command.encode() + b"\n")
        answer = b""
        while not (b"\0" in answer and answer.endswith(b"\n")):
            part = self.shell.recv(1 << 16)
            if not part:
                raise EOFError(f"the guest has died:\n{self.console.read_text(errors='replace')}")
            answer += part
        self.unanswered = ""
        output, _, status = answer.rpartition(b"\0")
        return int(status), output.decode(errors="replace").strip()

    def run(self, command: str) -> str:
        """What a command prints. It must succeed."""
        status, output = self.attempt(command)
        assert status == 0, f"{command}: exit status {status}\n{output}"
        return output

    def wait_until(self, condition: str) -> None:
        loop = f"until {{ {condition}; }} > /dev/null 2>&1; do sleep 0.5; done"
        status, _ = self.attempt(f"timeout {PATIENCE} sh -c {shlex.quote(loop)}")
        assert status == 0, f"gave up waiting for {condition}\n{self.attempt(condition)[1]}"

    def write(self, path: str, text: str) -> None:
        self.run("printf %b " + shlex.quote(text.replace("\n", "\\n")) + f" > {path}")

    def add_adapter(self) -> None:
        self.run(f"if [ -e {SLOT} ]; then echo fmwire > {SLOT}/bind; else modprobe ib_uverbs && "
                 "systemd-run --nice -10 sh /mnt/relay && insmod /mnt/fmwire.ko; fi")

    def remove_adapter(self) -> None:
        self.run(f"echo fmwire > {SLOT}/unbind")
