"""Uses GDAL to parse geometries from GML and ESRI JSON text.

GDAL never sees the delivered file, because it reads `abc` as 0, silently drops or stops at bad
records, and follows links and schemas. Each reader instead extracts and validates the geometries,
and passes them here in a generated document.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from spatial_health.geo.wkt import NOT_A_GEOMETRY

# GDAL picks its driver from the start of the file, so keep untrusted text out of it.
_PADDING = " " * 8192


@dataclass(frozen=True, kw_only=True)
class GdalBuilder:
    suffix: str
    opening: str
    closing: str
    separator: str = ""
    driver_prefix: str = ""
    open_options: dict[str, str] = field(default_factory=dict)
    sidecars: dict[str, str] = field(default_factory=dict)
    """The text of each, by its suffix."""

    def __call__(self, records: list[str]) -> list[bytes]:
        """WKB for each record, or `NOT_A_GEOMETRY`."""
        with TemporaryDirectory(prefix="spatial-health-") as folder:
            return self._build(records, Path(folder, "records" + self.suffix))

    def _build(self, records: list[str], path: Path) -> list[bytes]:
        import pyogrio  # lazy: most JSON needs no GDAL

        from spatial_health.sources.vector import gdal

        path.write_text(
            self.opening + _PADDING + self.separator.join(records) + self.closing, "utf-8"
        )
        for suffix, text in self.sidecars.items():  # GDAL ignores one that is older than its file
            path.with_suffix(suffix).write_text(text, "utf-8")
        with gdal.quiet(), suppress(*gdal.GDAL_ERRORS):
            meta, table = pyogrio.read_arrow(
                self.driver_prefix + str(path), columns=[], **self.open_options
            )
            if len(table) == len(records):
                name = meta["geometry_name"] or "wkb_geometry"
                built = (
                    table[name].to_pylist() if name in table.schema.names else [None] * len(table)
                )
                return [wkb or NOT_A_GEOMETRY for wkb in built]
        if len(records) == 1:
            return [NOT_A_GEOMETRY]
        # Bisect to find the records that GDAL dropped or stopped at.
        half = len(records) // 2
        return self._build(records[:half], path) + self._build(records[half:], path)
