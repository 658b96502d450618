"""Keeping the environment's secrets out of a file that is meant to be shared."""

import json
import os
import re
import urllib.parse
from collections.abc import Mapping

from comm_ops.declaration.catalog import operator_files
from comm_ops.declaration.socs import SOCS

_FAMILY = r"(ASCEND|HCCL|COMM_OPS|GLOO|TORCH_NPU)_\w*"
_OTHERS = (
    r"PATH|LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH|"
    r"CC|CXX|TMPDIR|OMP_NUM_THREADS|TORCH_DEVICE_BACKEND_AUTOLOAD|TASK_QUEUE_ENABLE"
)
_SHOWN = re.compile(f"{_FAMILY}|{_OTHERS}")
# A site may give a secret a name of these families, so the prefix alone vouches for no value.
_SETTING = re.compile(
    rf"{_FAMILY}(PATH|DIR|HOME|CACHE|DEVICES|IFNAME|_IP|RANGE|ALGO|MODE|CONFIG|VERSION)|{_OTHERS}"
)
_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|SIGNATURE|(TOKEN|KEY)S?(_|$)|_PWD|"
    r"(^|_)(AK|SK|AUTH|AUTHORIZATION|(SSH)?PASS|PAT|JWT|PSK|OTP|PIN)(_|$)",
    re.IGNORECASE,
)
# Such as --password x, token=x or "key": "x", inside a longer value.
_NAMED_WORD = re.compile(r"""(?<![\w-])(?=([\w-]+)["']?(?:\s*[=:]\s*|\s+)["']?([^\s"',;&]+))""")
_URL_LOGIN = re.compile(r"(?<=://)\S+(?=@)")
_URL_QUERY = re.compile(r"(://[^\s?]*\?)\S+")
_CHIPS = {name.lower() for soc in SOCS.values() for name in (soc.name, *soc.models.values())}
# A CI job's variables often hold these: its project, its environment or what it tests.
_OWN_WORDS = {"comm-ops", "comm_ops", "torch_npu", "torch-npu"}
# Shorter values, such as "1" or "linux", stand in any log for other reasons.
_SHORTEST_VALUE = 8
_SHORTEST_SECRET = 4


def shown_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Those that steer CANN, the loader and comm-ops."""
    return {name: environment[name] for name in sorted(environment) if _is_shown(name)}


class Censor:
    """Any program may print its environment, and a secret may have any name."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        public = _CHIPS | _OWN_WORDS | set(operator_files())
        self._names = {
            spelling: name
            for name, value in environment.items()
            for part in _hidden_parts(name, value, public)
            for spelling in _spellings(part)
            if len(spelling) >= _SHORTEST_SECRET
        }

    def hide(self, text: str) -> str:
        # Each is looked for in the whole text, since two may overlap.
        spans = sorted(
            (found.start(), -len(secret), name)
            for secret, name in self._names.items()
            if secret in text
            for found in re.finditer(re.escape(secret), text)
        )
        parts, done = [], 0
        for start, negated_length, name in spans:
            if (end := start - negated_length) > done:
                parts += [text[done:start], f"<${name}>"]
                done = end
        text = _URL_LOGIN.sub("<hidden>", "".join([*parts, text[done:]]))
        return _URL_QUERY.sub(r"\1<hidden>", text)


def _is_shown(name: str) -> bool:
    return bool(_SHOWN.fullmatch(name)) and not _SECRET_NAME.search(name)


def _hidden_parts(name: str, value: str, public: set[str]) -> list[str]:
    parts = [login.split(":", 1)[-1] for login in _URL_LOGIN.findall(value)]
    named = _NAMED_WORD.findall(value)
    parts += [word for key, word in named if _SECRET_NAME.search(key.replace("-", "_"))]
    lines = [line.strip() for line in value.splitlines()]
    if _SECRET_NAME.search(name):
        # Such as SSH_AUTH_SOCK, or a switch. Hiding them would hide every path or flag like it.
        if _are_paths(value) or value.lower() in ("true", "false"):
            return parts
        words = re.split(r"""[\s"',;:]+""", value)
        parts += [*lines, *(word for word in words if len(word) >= _SHORTEST_VALUE)]
    elif not _SETTING.fullmatch(name):
        long = (line for line in lines if len(line) >= _SHORTEST_VALUE)
        parts += [line for line in long if line.lower() not in public and not _are_paths(line)]
    return parts


def _spellings(text: str) -> set[str]:
    """As programs print it: plain, in JSON, Python or shell quotes, in a URL, or not as UTF-8."""
    return {
        text,
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(text)[1:-1],
        text.replace("'", "'\"'\"'"),
        text.replace("'", "'\\''"),
        re.sub(r'(["$`\\])', r"\\\1", text),
        urllib.parse.quote(os.fsencode(text), safe=""),
        urllib.parse.unquote(text),
        os.fsencode(text).decode("utf-8", "replace"),
    }


def _are_paths(value: str) -> bool:
    return all(os.path.isabs(path) and os.path.exists(path) for path in value.split(os.pathsep))
