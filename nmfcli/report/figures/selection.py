"""Chooses the result rows that a figure shows, when it has no room for all of them."""

from nmfcli.report.axes import OCCLUSION
from nmfcli.report.rows import Row, grouped
from nmfcli.report.settings import departures


def by_importance(rows: list[Row]) -> list[Row]:
    """Return the rows, with those that a reader most wants to see first.

    The order is: the best row, the best row of each of the user's methods, the best control, the best row of each
    other method, and the rest. An unfinished row counts as worse than any finished one.
    """
    ranked = sorted(rows, key=lambda row: (row.is_complete, row.merit), reverse=True)
    by_method = grouped(ranked, lambda row: row.config.method)
    method_bests = [method_rows[0] for method_rows in by_method.values()]
    user_bests = [row for row in method_bests if row.is_user_method]
    control_bests = [row for row in method_bests if row.config.control]
    with_repeats = [*ranked[:1], *user_bests, *control_bests[:1], *method_bests, *ranked]
    return list(dict.fromkeys(with_repeats))


def most_important(rows: list[Row], count: int) -> list[Row]:
    """Return the `count` most important rows, in their original order."""
    chosen = by_importance(rows)[:count]
    return [row for row in rows if row in chosen]


def one_per_method(rows: list[Row]) -> list[Row]:
    """Return one row for each method, from the rows of one data set.

    The best row of all stands for its method. Every other method gets the row that is nearest to its defaults, at the
    highest rank. All of the returned rows have the same metric and protocol.
    """
    comparable = _widest_comparison(rows)
    best = most_important(comparable, 1)

    def preference(row: Row) -> tuple[bool, int, int]:
        rank = row.config.rank or 0
        return row not in best, len(departures(row)), -rank

    by_method = grouped(comparable, lambda row: row.config.method)
    return [min(method_rows, key=preference) for method_rows in by_method.values()]


def _widest_comparison(rows: list[Row]) -> list[Row]:
    """Return the rows of the protocol and metric that have the most methods. A tie goes to the least corruption."""

    def preference(group: list[Row]) -> tuple[int, bool, object]:
        method_count = len({row.config.method for row in group})
        protocol = group[0].protocol
        return -method_count, protocol.corrupt != "none", OCCLUSION.sort_key(protocol)

    with_results = [row for row in rows if row.done]
    groups = grouped(with_results, lambda row: (row.protocol, row.metric))
    return min(groups.values(), key=preference, default=[])
