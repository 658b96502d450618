from pathlib import Path

import pytest

from comm_ops.cli.main import main


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Its argument picks a scenario."""
    output = tmp_path_factory.mktemp("direct") / "program"
    folder = Path(__file__).parent / "program"
    sources = [str(folder / name) for name in ("main.cpp", "forms.cpp", "kinds.asc")]
    assert (
        main(["compile", *sources, "-o", str(output), "--npu-arch=dav-2201", "-ltiling_api"]) == 0
    )
    return output
