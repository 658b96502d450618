"""Packs a vendor folder as a self-extracting .run file, which needs only a POSIX shell."""

import gzip
import hashlib
import io
import shlex
import tarfile
from pathlib import Path

from comm_ops.files import write_atomically
from comm_ops.packaging.record import PackageRecord

_INSTALLER = Path(__file__).with_name("installer.sh")
# One braced line, so that a file cut anywhere after its start fails: cut inside, it cannot parse.
_CHECKSUM_TEST = (
    '{{ case $(tail -n +3 <"$0" | sha256sum) in {sha256}*) ;; *) '
    "printf 'error: %s is truncated or damaged: its checksum does not match\\n' \"$0\" >&2; "
    "exit 2 ;; esac; }}\n"
)


def run_file_name(record: PackageRecord) -> str:
    if record.full:
        return (
            f"cann-{record.soc}-ops-transformer_{record.comm_ops_version}_linux-{record.arch}.run"
        )
    return f"cann-ops-transformer-{record.vendor}_linux-{record.arch}.run"


def write_run_file(path: Path, folder: Path, record: PackageRecord) -> None:
    """The package installs under the name of `folder`."""
    facts = {
        "NAME": folder.name,
        "FULL": "1" if record.full else "",
        "DEVICE": record.device,
        "SOC": record.soc,
        "ARCH": record.arch,
        "VERSION": record.comm_ops_version,
        "OPERATORS": " ".join(record.operators),
    }
    installer = _INSTALLER.read_text(encoding="utf-8").splitlines()
    lines = [f"{name}={shlex.quote(value)}" for name, value in facts.items()]
    lines_before_payload = 2 + len(lines) + 1 + len(installer)
    lines += [f"PAYLOAD_LINE={lines_before_payload + 1}", *installer, ""]
    body = "\n".join(lines).encode() + _archive(folder)
    head = "#!/bin/sh\n" + _CHECKSUM_TEST.format(sha256=hashlib.sha256(body).hexdigest())
    write_atomically(path, head.encode() + body, mode=0o777)


def _archive(folder: Path) -> bytes:
    """Without owners or times, so that equal folders give equal bytes."""

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = 946684800  # tar warns about 0 as implausible
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    packed = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)
    return packed.getvalue()
