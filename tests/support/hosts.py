"""Two hosts on one machine: network namespaces joined by a veth pair."""

import contextlib
import subprocess
import sys
import uuid
from dataclasses import dataclass

import pytest
from support.jobs import OPEN_MPI, RUN_SCRIPT, TORCHRUN, wait_until

from comm_ops.job.launchers import find_mpiexec

ADDRESSES = ("10.77.0.1", "10.77.0.2")
_LINK = "link0"


def _ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@dataclass(frozen=True)
class Hosts:
    names: tuple[str, str]

    def on(self, host):
        return ["ip", "netns", "exec", self.names[host]]

    def cut_link(self):
        _ip("-n", self.names[1], "link", "set", _LINK, "down")

    def torchrun(self, host, ranks, arguments):
        flags = ["--nnodes", 2, "--node_rank", host, "--nproc_per_node", ranks]
        flags += ["--master_addr", ADDRESSES[0], "--master_port", 29500, "--log_dir", "/dev/null"]
        return [*self.on(host), *TORCHRUN, *flags, RUN_SCRIPT, *arguments]

    def mpirun(self, launcher, ranks_per_host, arguments, folder):
        """A host file, and in place of ssh a script that enters the second namespace."""
        shell, hostfile = folder / "remote-shell", folder / "hosts"
        # Open MPI goes by host names, and its ranks contradict each other if two are the same.
        shell.write_text(
            f'#!/bin/sh\nwhile [ "$1" != {ADDRESSES[1]} ]; do shift; done; shift\n'
            f'exec {" ".join(self.on(1))} unshare --uts sh -c "hostname second; $*"\n'
        )
        shell.chmod(0o755)
        if launcher == "openmpi":
            slots, python = f" slots={ranks_per_host}", f"{OPEN_MPI}/bin/python"
            start = [f"{OPEN_MPI}/bin/mpirun", "--allow-run-as-root", "--bind-to", "none"]
            start += ["--prtemca", "plm_ssh_agent", shell, "--hostfile", hostfile]
            start += ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self"]
        else:
            slots, python = f":{ranks_per_host}", sys.executable
            start = [find_mpiexec(), "-launcher", "ssh", "-launcher-exec", shell, "-f", hostfile]
            start += ["-iface", _LINK, "-genv", "UCX_TLS", "tcp,self"]
        hostfile.write_text("".join(f"{address}{slots}\n" for address in ADDRESSES))
        return [*self.on(0), *start, "-n", 2 * ranks_per_host, python, RUN_SCRIPT, *arguments]


@contextlib.contextmanager
def two_hosts():
    tag = uuid.uuid4().hex[:8]
    names = (f"comm-ops-{tag}-0", f"comm-ops-{tag}-1")
    with contextlib.ExitStack() as stack:
        for name in names:
            try:
                _ip("netns", "add", name)
            except (OSError, subprocess.CalledProcessError):
                pytest.skip("making network namespaces needs root and iproute2")
            stack.callback(_ip, "netns", "delete", name)
        _ip("-n", names[0], "link", "add", _LINK, "type", "veth", "peer", _LINK, "netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            _ip("-n", name, "address", "add", f"{address}/24", "dev", _LINK)
            _ip("-n", name, "link", "set", _LINK, "up")
            _ip("-n", name, "link", "set", "lo", "up")
        # The carrier comes a moment later, and MPI passes over an interface that has none.
        assert wait_until(lambda: all("state UP" in _ip("-n", name, "link") for name in names))
        yield Hosts(names)
