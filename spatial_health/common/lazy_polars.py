"""Polars, imported on first use. A check with nothing to compare is spared that 0.2 s."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polars import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        import polars

        return getattr(polars, name)
