import pytest

from comm_ops.declaration import Operator
from comm_ops.declaration.repository import read_repository
from comm_ops.errors import UsageError

HEAD = 'format = 1\nroot = "../theirs"\n'


def read(project, text, folder="."):
    (project / "repositories").mkdir(exist_ok=True)
    (project / "repositories/theirs.toml").write_text(text)
    return read_repository(project, "theirs", folder)


def test_a_folder_adds_to_the_settings_of_the_folders_around_it(tmp_path):
    text = HEAD + 'macros = ["ALL"]\ninclude_dirs = ["inc"]\n'
    for folder in ("ops/a", "ops2", "ops"):
        text += f'[folders."{folder}"]\nmacros = ["IN={folder}"]\n'
    found = read(tmp_path, text, "ops/a/b")
    assert found.macros == ("ALL", "IN=ops", "IN=ops/a")
    assert found.include_dirs == (tmp_path / "theirs/inc",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must start with format = 1"),
        ("format = 2\nnew_key = 1", "needs a newer comm-ops"),
        ("format = 1", "root ="),
        (HEAD + "macros = [", "not valid TOML"),
        (HEAD + 'macro = ["A"]', "Did you mean macros?"),
        (HEAD + 'macros = "A"', "a list of strings"),
        (HEAD + 'host_macros = ["-DA"]', "NAME or NAME=VALUE"),
        (HEAD + "folders = 1", "must be tables"),
        (HEAD + '[folders.a]\nroot = "b"', "unknown key 'root'"),
    ],
)
def test_a_mistake_is_reported_with_the_file(tmp_path, text, words):
    with pytest.raises(UsageError) as refusal:
        read(tmp_path, text)
    assert "theirs.toml: " in str(refusal.value) and words in str(refusal.value)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"per_soc": {"ascend951": {}}}, "Did you mean ascend950"),
        ({"per_soc": {"ascend950": {"sources": "a"}}}, "unknown key 'sources'"),
        ({"skipped_sources": "a.cpp"}, "a list of strings"),
        ({"aclnn": "AddV2"}, "such as aclnnAddV2"),
    ],
)
def test_a_mistake_in_the_source_fields_of_op_py(fields, words):
    with pytest.raises(UsageError, match=words):
        Operator(name="any", **fields)
