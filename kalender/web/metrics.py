"""`/metrics`, for Prometheus. The figures come from the store, so stdio processes are in them."""

import hmac
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from sqlalchemy import select
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from kalender.app import Gateway
from kalender.gate.access_log import BUCKETS
from kalender.mcp.http import bearer_token, log_refused_token
from kalender.store.tables.core import accounts
from kalender.sync import manage


async def serve_metrics(gateway: Gateway, token: str, request: Request) -> Response:
    if not hmac.compare_digest(bearer_token(request).encode("latin-1"), token.encode()):
        log_refused_token(request, "metrics token")
        message = "Send KALENDER_METRICS_TOKEN as `Authorization: Bearer TOKEN`."
        return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
    collector = _Collector(gateway, await gateway.readiness.is_ready())
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Collector:
    def __init__(self, gateway: Gateway, ready: bool) -> None:
        self._gateway = gateway
        self._ready = ready

    def collect(self) -> Iterator[Metric]:
        gateway = self._gateway
        counts = gateway.log.counts()
        yield _calls(counts)
        yield _durations(counts)
        yield self._accounts()
        yield from self._syncs()
        pending, unfinished = gateway.plans.store.pending(), gateway.journal.unfinished()
        for name, about, value in (
            ("pending_changes", "Requests that wait for the owner's approval.", len(pending)),
            ("unfinished_changes", "Writes that a service has not confirmed.", len(unfinished)),
            ("ready", "Whether calls can be served.", self._ready),
        ):
            yield GaugeMetricFamily(f"kalender_{name}", about, value)

    def _accounts(self) -> Metric:
        metric = GaugeMetricFamily(
            "kalender_account_last_success_timestamp_seconds",
            "When one of the account's calendars was last read, or 0.",
            labels=["account"],
        )
        unsaved = self._gateway.accounts.last_success
        stored = select(accounts.c.id, accounts.c.name, accounts.c.last_success)
        for row in self._gateway.store.read(stored):
            metric.add_metric([row.name], max(row.last_success or 0, unsaved.get(row.id, 0)))
        return metric

    def _syncs(self) -> Iterator[Metric]:
        labels = ["source", "target"]
        success = GaugeMetricFamily(
            "kalender_sync_last_success_timestamp_seconds",
            "When the sync's last good run began, or 0.",
            labels=labels,
        )
        paused = GaugeMetricFamily("kalender_sync_paused", "Whether it is paused.", labels=labels)
        for sync in manage.find(self._gateway.accounts):
            ends = [sync.source.calendar_id, sync.target.calendar_id]
            success.add_metric(ends, sync.last_success or 0)
            paused.add_metric(ends, sync.state == "paused")
        yield from (success, paused)


def _calls(counts: Sequence[Any]) -> Metric:
    totals: Counter[tuple[str, str, str]] = Counter()
    for row in counts:
        totals[row.access_name, row.tool, row.outcome] += row.calls
    labels = ["access", "tool", "outcome"]
    metric = CounterMetricFamily("kalender_calls", "Assistants' calls.", labels=labels)
    for values, total in sorted(totals.items()):
        metric.add_metric(values, total)
    return metric


def _durations(counts: Sequence[Any]) -> Metric:
    """By access too, since a sum over all would shrink when one is revoked."""
    groups: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
    for row in counts:
        groups[row.access_name, row.tool].append(row)
    metric = HistogramMetricFamily(
        "kalender_call_duration_seconds", "How long calls took.", labels=["access", "tool"]
    )
    for values, rows in sorted(groups.items()):
        totals = accumulate(sum(r.calls for r in rows if r.bucket == each) for each in BUCKETS)
        seconds = sum(row.seconds for row in rows)
        metric.add_metric(values, list(zip(BUCKETS, totals, strict=True)), seconds)
    return metric
