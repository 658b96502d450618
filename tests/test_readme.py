import re
import shutil

import pytest
from support.manual import run_page
from support.packages import CHECKOUT, copy_checkout, without_packages

from comm_ops.cli.main import COMMANDS, main

PAGES = [*CHECKOUT.glob("README*.md"), *CHECKOUT.glob("docs/*.md")]


def commands_of(name):
    blocks = re.findall(r"```bash\n(.*?)```", (CHECKOUT / name).read_text("utf-8"), re.DOTALL)
    return [re.sub(r" +#.*", "", block) for block in blocks]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.multidevice
@pytest.mark.needs()  # Or its `build.sh --test` would install them.
def test_the_commands_of_the_readme_work(tmp_path):
    clone = tmp_path / "clone"
    copy_checkout(clone)
    # One quick test file, or the test command would start this test again.
    (clone / "tests").mkdir()
    shutil.copy(CHECKOUT / "tests/test_files.py", clone / "tests")
    env = without_packages(tmp_path, PYTHONPATH=clone)
    assert run_page(clone / "README.md", clone, env) == 3


def test_the_chinese_readme_has_the_same_commands():
    assert commands_of("README.zh.md") == commands_of("README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_names_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    rows = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    spellings = [re.findall(r"(?<![\w|])--?[a-zA-Z][\w-]*", row) for row in rows]
    has_only_help = command == "cache"
    assert len(spellings) == 1 if has_only_help else len(spellings) > 1
    assert [flags for flags in spellings if not any(flag in manual for flag in flags)] == []
