"""The command's own name, for the commands that are suggested."""

import shutil
import sysconfig
from pathlib import Path

_NAME = "spatial-health"


def program() -> str:
    """The command name, or its full path if its environment is not on the PATH."""
    installed = Path(sysconfig.get_path("scripts"), _NAME)
    return str(installed) if installed.exists() and not shutil.which(_NAME) else _NAME
