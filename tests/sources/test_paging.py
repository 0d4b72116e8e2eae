"""Missing pages are found from what the replies say of themselves."""

import pytest

from spatial_health.sources.paging import Page, missing_pages


def page(file, *, matched, first_row, more_follow=True):
    return Page(file=file, rows=2, matched=matched, more_follow=more_follow, first_row=first_row)


@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_page_counts_once_though_only_one_copy_states_the_total(order):
    pages = [page("a", matched=4, first_row=7), page("b", matched=None, first_row=7)]
    assert list(missing_pages(pages[::order])) == [
        "a says that 4 rows match, but the batch has 2 of them",
        "b says that more rows follow, but the batch has no last page",
    ]


def test_two_queries_may_start_with_the_same_row():
    pages = [
        page("a", matched=2, first_row=7, more_follow=False),
        page("b", matched=4, first_row=7),
        page("c", matched=4, first_row=9, more_follow=False),
    ]
    assert list(missing_pages(pages)) == []
