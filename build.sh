#!/usr/bin/env bash
# Builds, packs and verifies operators; `bash build.sh --help` lists the flags.
# It only finds a Python. The work, set-up included, is in comm_ops/cli/build.py.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)
start='import sys; sys.path[0] = sys.argv.pop(1); from comm_ops.cli.main import main; sys.exit(main())'

for python in "${PYTHON:-python3}" python python3.13 python3.12 python3.11 python3.10; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
        export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
        exec "$python" -c "$start" "$root" build "$@"
    fi
done
echo "build.sh: error: Python 3.10 or newer is needed; put it on PATH, or name it in PYTHON" >&2
exit 2
