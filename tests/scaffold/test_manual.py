import pytest
from support.manual import run_page
from support.packages import CHECKOUT, without_packages

pytestmark = pytest.mark.multidevice


def test_the_tutorial(tmp_path):
    assert run_page(CHECKOUT / "docs/tutorial.md", tmp_path, without_packages(tmp_path)) == 5


@pytest.mark.soak
def test_bringing_a_pytorch_function(tmp_path):
    page = CHECKOUT / "docs/existing-operators.md"
    assert run_page(page, tmp_path, without_packages(tmp_path)) == 2


@pytest.mark.parametrize(
    "wrong", ["```bash\nfalse\ntrue\n```", "```bash\necho one\n```\n```text\ntw…\n```"]
)
def test_a_page_that_is_untrue_fails(tmp_path, wrong):
    (tmp_path / "page.md").write_text(wrong)
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md", tmp_path, without_packages(tmp_path))
