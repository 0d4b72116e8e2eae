"""Runs a command as a person would, who has activated the environment."""

import os
import subprocess
import sys
from pathlib import Path


def bash(script, cwd=None, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path} | {name: str(value) for name, value in variables.items()}
    return subprocess.run(["bash", "-c", script], env=env, cwd=cwd, text=True, capture_output=True)
