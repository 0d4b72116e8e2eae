"""Globs match as the standard library's do, and leave out no folder that they cannot list."""

import glob
from pathlib import Path

import pytest

from spatial_health import CouldNotCheck, check
from spatial_health.sources.discovery import list_files

NAMES = [
    "a.csv",
    ".b.csv",
    "x/a.csv",
    "x/b1.csv",
    "x/y/a.csv",
    "x/y/x/c.csv",
    ".h/a.csv",
    "z/b2.csv",
]


@pytest.fixture(autouse=True)
def _tree():
    for name in NAMES:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text("lon,lat\n9,51\n")


@pytest.mark.parametrize(
    "pattern",
    [
        "*.csv",
        ".*.csv",
        "*/a.csv",
        "**/a.csv",
        "**/x/*.csv",
        "**/**/b?.csv",
        "[xz]/b[!1].csv",
        "x/**",
    ],
)
@pytest.mark.parametrize("start", ["in", "i*", "{}/in"])
def test_a_glob_matches_the_usual_files(tmp_path, start, pattern):
    pattern = f"{start.format(tmp_path)}/{pattern}"
    matches = (Path(name).absolute() for name in glob.glob(pattern, recursive=True))  # noqa: PTH207
    assert set(list_files([pattern]).files.values()) == set(filter(Path.is_file, matches))


@pytest.mark.parametrize("pattern", ["in/*/*.csv", "in/**/a.csv"])
def test_a_folder_that_cannot_be_listed_stops_the_check(monkeypatch, pattern):
    iterdir = Path.iterdir

    def guarded(folder):  # root may list any folder, whatever its mode
        if folder.name == "z":
            raise PermissionError(13, "Permission denied", str(folder))
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    with pytest.raises(CouldNotCheck, match="in/z: Permission denied"):
        check(pattern)
    assert check("in/x*/*.csv").features == 2
