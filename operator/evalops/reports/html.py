"""The HTML report: the overview, and as many results as a browser opens at once."""

import heapq
import json
from collections.abc import Callable, Iterable

import numpy as np

from evalops.api.records import Result
from evalops.reports.cards import Cards, detail
from evalops.reports.document import document
from evalops.reports.overview import Overview
from evalops.reports.survey import Survey

MAX_RESULTS = 2000
MAX_BYTES = 10 << 20  # for the run's results, and again for the baseline's
_OF_EACH_CLUSTER = 3


def _json(value: object) -> bytes:
    """In ASCII, so that no character of a model's can act on a terminal."""
    return json.dumps(value, separators=(",", ":")).encode()


def as_html(survey: Survey, overview: Overview) -> bytes:
    cards, wanted = Cards(survey.run.plan), _wanted(survey, overview)
    now = _fitting(
        survey.run.results(),
        wanted,
        lambda result: {**cards.line(result, survey), **cards.facets(result, survey), "now": detail(result)},
    )
    beside = {row: int(survey.counterpart[row]) for row in wanted if row in now}
    before: dict[int, bytes] = {}
    if survey.baseline:
        before = _fitting(survey.baseline.results(), (row for row in beside.values() if row >= 0), detail)
    shown = [row for row, other in beside.items() if other < 0 or other in before]
    ordered = survey.order[np.isin(survey.order, shown)].tolist()
    pairs = (b"[%b,%b]" % (now[row], before.get(beside[row], b"null")) for row in ordered)
    data = b'{"overview":%b,"results":[%b]}' % (_json(overview), b",".join(pairs))
    return document(f"{overview['name']}: {overview['headline']}", "report.js", data).content


def _wanted(survey: Survey, overview: Overview) -> list[int]:
    """A few of every cause and kind, so that each filter shows something, and then the most urgent."""
    order = survey.order
    causes = survey.cluster[order]
    kinds = [rows[order] for rows in survey.groups.values()]
    rows: list[int] = []
    for kept in (*kinds, *(causes == cluster["id"] for cluster in overview["clusters"])):
        rows += order[np.flatnonzero(kept)[:_OF_EACH_CLUSTER]].tolist()
    return list(dict.fromkeys(rows + order[:MAX_RESULTS].tolist()))[:MAX_RESULTS]


def _fitting(results: Iterable[Result], wanted: Iterable[int], card_of: Callable[[Result], object]) -> dict[int, bytes]:
    """The cards of the wanted rows as JSON, without the last of them if they take too much."""
    places = {row: place for place, row in enumerate(dict.fromkeys(wanted))}
    kept: list[tuple[int, int, bytes]] = []
    size, end = 0, len(places)
    for result in results if places else ():
        if (place := places.get(result.seq, end)) < end:
            text = _json(card_of(result))
            heapq.heappush(kept, (-place, result.seq, text))
            size += len(text)
            while size > MAX_BYTES:
                last, _, text = heapq.heappop(kept)
                size, end = size - len(text), -last
            if len(kept) == end:
                break
    return {row: text for _, row, text in kept}
