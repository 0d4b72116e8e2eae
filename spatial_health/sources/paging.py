"""Detects missing pages in the paginated replies of feature services."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Page:
    file: str
    rows: int
    matched: int | None
    """The query's total row count, if the reply states it."""
    more_follow: bool
    first_row: int | None
    """A hash of the first row, if it has an id. Detects a server that ignores the offset."""


def whole_number(*values: object) -> int | None:
    """The first value that is a non-negative integer, as number or text. Services also send `unknown`."""
    texts = (str(value).removesuffix(".0") for value in values)
    return next((int(text) for text in texts if text.isdecimal() and len(text) < 20), None)


def missing_pages(pages: Sequence[Page]) -> Iterator[str]:
    """Yield a message for each sign that the batch lacks pages."""
    # Different totals mean different queries. Some services state the total on one page only.
    for matched, file in {page.matched: page.file for page in reversed(pages)}.items():
        own = (page for page in pages if page.matched in (matched, None))
        rows = {page.first_row or number: page.rows for number, page in enumerate(own)}
        if matched and (found := sum(rows.values())) < matched:
            yield f"{file} says that {matched:,} rows match, but the batch has {found:,} of them"
    uncounted = [page for page in pages if page.matched is None]
    if cut := [page for page in uncounted if page.more_follow]:
        page_size = max(page.rows for page in cut)
        if not any(page.rows <= page_size for page in uncounted if not page.more_follow):
            yield f"{cut[-1].file} says that more rows follow, but the batch has no last page"
