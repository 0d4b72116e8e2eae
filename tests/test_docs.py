import re
import tomllib
from pathlib import Path

import pytest

from spatial_health import checks
from spatial_health.checks import signals
from spatial_health.config import datasets as config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.S)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


# A block that starts with a file's name is a recipe, and has a test of its own.
@pytest.mark.parametrize(
    "code", [c for c in blocks("python") if "assert " in c and not re.match(r"# \w+\.py", c)]
)
def test_python_examples_run(monkeypatch, code):
    monkeypatch.chdir(ROOT)
    exec(code, {})


@pytest.mark.parametrize("text", blocks("toml"))
def test_toml_examples_are_valid(tmp_path, text):
    (tmp_path / "example.toml").write_text(text if "[datasets" in text else f"{text}[datasets.d]")
    assert config.read_datasets(tmp_path / "example.toml")


def test_the_thresholds_are_documented_with_their_defaults():
    manual = "".join(page.read_text() for page in PAGES)
    for name, field in checks.thresholds().items():
        assert f"| `{name}` | {'' if field.default is None else f'{field.default:g} |'}" in manual


def test_the_allowances_on_rows_are_documented():
    page = (ROOT / "docs/row-checks.md").read_text()
    cells = dict(re.findall(r"^\| `max_(\w+_ratio)` \| (.*?) \|", page, re.M))
    for name, cell in cells.items():
        amount = signals.CORRECTED if name == "moved_ratio" else signals.SIGNALS[name].amount
        shares = [f"{100 * share:g}%" for share in (amount.initial, amount.default) if share]
        assert re.findall(r"[\d.]+%", cell) == shares, name


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_changelog_is_of_the_package_s_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M) == [version]
