"""Default dataset names, for when the `dataset` option is not set."""

import glob
import re
from pathlib import Path

from spatial_health.common.dates import without_dates
from spatial_health.common.names import of_original
from spatial_health.config.options import DEFAULT_TABLE, Options, as_list
from spatial_health.sources.urls import is_url, public_name


def dataset_name(options: Options, data: object = None) -> str:
    """The `dataset` option, or else a name made from the table's, the layer's or the file's."""
    names = [options.layer or options.table or options.schema or DEFAULT_TABLE]
    if data is not None:
        names = [type(data).__name__]
    elif options.path and not options.layer:
        path = as_list(options.path)[0]
        whole = public_name(path) if is_url(path) else str(Path(path).resolve())
        # A file that is named by its date alone takes its folder's name.
        parts = without_dates(whole).split("/")
        names = [part.partition(".")[0] for part in reversed(parts) if not glob.has_magic(part)]
    plain = (plain_name(without_dates(name) if options.path else name) for name in names)
    return options.dataset or next(filter(None, plain), "dataset")


def names_of_originals(options: Options) -> list[str]:
    """Dataset names that the original may have, if this file is a copy or a later version."""
    path = as_list(options.path or "")[0]
    name = dataset_name(options.model_copy(update={"path": of_original(path)}))
    version = re.fullmatch(rf"{name}_v(\d{{1,3}})", dataset_name(options))
    return [name, *(f"{name}_v{n}" for n in range(int(version[1]) if version else 0))]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()
