"""Times whole processes side by side, and builds the commands that the suites share."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Environments of their own, so that each program loads only what it installs.
OURS, PEERS = ROOT / ".venv/bench/bin/spatial-health", ROOT / ".venv/peers/bin"
QUIET = {"SODA_CORE_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1"}
# A fresh parent for each command: a child's peak memory starts from that of its parent.
METER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status) not in (0, 99))
"""


def compare(title, commands, rounds=5):
    """Each command is its words, a text that it must print, and maybe what to do before it.
    The first is ours."""
    results = {name: [] for name in commands}
    for _ in range(rounds + (rounds > 1)):  # a first round warms the caches
        for name, (words, expected, *before) in commands.items():
            for prepare in before:
                prepare()
            out = subprocess.check_output(
                [sys.executable, "-c", METER, *map(str, words)], text=True, env=os.environ | QUIET
            )
            assert expected in out, out
            results[name].append([*map(float, out.splitlines()[-1].split())])
    ours = [seconds for seconds, _ in next(iter(results.values()))[-rounds:]]
    for name, runs in results.items():
        seconds, megabytes = zip(*runs[-rounds:], strict=True)
        ratios = sorted(own / theirs for own, theirs in zip(ours, seconds, strict=True))
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        medians = f"{statistics.median(seconds):.2f} s | {statistics.median(megabytes):.0f} MB"
        print(f"| {title} | {name} | {medians} | {ratio} |", flush=True)


def sent(title, command, rows):
    """What passes over the loopback interface in one run, with TCP's headers."""
    counter = Path("/sys/class/net/lo/statistics/rx_bytes")
    for prepare in command[2:]:
        prepare()
    before = int(counter.read_text())
    subprocess.check_output([*map(str, command[0])])
    print(f"| {title} | sent | {(int(counter.read_text()) - before) / rows:.1f} bytes a row | | |")


def ours(*arguments, expected="1,000 of"):
    return [OURS, "check", *arguments], expected


def peer(name, *paths, expected="1,000 of"):
    return [PEERS / "python", ROOT / "benchmarks/peer.py", name, *paths], expected


def bare_scan(dsn, table, invalid="1000"):
    """`ST_IsValid(geom)` is quicker than `ST_IsValid(geom, 0)`, once its notices are off."""
    query = f"SELECT count(*) FILTER (WHERE NOT ST_IsValid(geom)) FROM {table}"
    return [
        "psql",
        dsn,
        "-c",
        "SET jit = off; SET client_min_messages = warning",
        "-c",
        query,
    ], invalid


def as_of(commit, folder):
    """The command as it was at that commit, on the same libraries."""
    (folder := folder / commit).mkdir(exist_ok=True)
    files = subprocess.check_output(["git", "-C", ROOT, "archive", commit, "spatial_health", "sql"])
    subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
    compileall.compile_dir(folder, quiet=1)
    return ["env", f"PYTHONPATH={folder}", OURS]


def recorded(folder, name, *editions, key="id", program=(OURS,)):
    """The check of the last edition. Each round starts from a ledger that has the others."""
    kept, ledger = folder / f"{name}.db", folder / "runs.db"
    for number, source in enumerate(editions):
        words = [*program, "check", *source, "--id-column", key, "--dataset", "d"]
        words += ["--batch-id", str(number)]
        if number < len(editions) - 1:
            subprocess.check_output([*words, "--ledger", kept])

    def restore():
        for file in folder.glob(f"{ledger.name}*"):
            file.unlink()
        for file in folder.glob(f"{kept.name}*"):  # with its kept editions
            shutil.copy(file, folder / file.name.replace(kept.name, ledger.name))
        os.sync()  # or the run would wait for this copy to reach the disk

    return [*words, "--ledger", ledger], "PASS", restore
