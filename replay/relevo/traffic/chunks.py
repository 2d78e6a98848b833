"""A chunk of the index: rows for consecutive records of one segment, stored by column."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from msgspec import Struct, structs

from relevo.pricing import Prices, Tariff
from relevo.traffic.rows import ROW, TOKEN_KINDS, Column, Flag, Route, describe, digest
from relevo_proxy.dialects.neutral import Tokens, Usage
from relevo_proxy.records import Feedback, Record
from relevo_proxy.store import BLANK

FEEDBACK = np.dtype([("target", "u8"), ("position", "u4"), ("at", "f8"), ("ok", "?")])


class Chunk(Struct, frozen=True, kw_only=True):
    segment: str
    start: int
    end: int
    """The position after the last one read."""
    erased: int = 0
    """The number of records between `start` and `end` that have been erased."""
    ids: bytes = b""
    """Each row's id in UTF-8, followed by a NUL."""
    routes: tuple[Route, ...] = ()
    categories: tuple[str | None, ...] = (None,)
    columns: dict[str, memoryview] = {}
    """Each column's values, or only the first if they are all the same, as many are."""
    feedback: bytes = b""
    costs: bytes = b""
    prices: int = 0
    """A hash of the prices that `costs` was computed with."""

    def column(self, name: str) -> Column:
        if name == "cost_usd":
            return np.frombuffer(self.costs)
        values = np.frombuffer(self.columns.get(name, b""), ROW[name])
        return np.broadcast_to(values, self.rows) if len(values) == 1 else values

    @property
    def rows(self) -> int:
        return len(np.frombuffer(self.columns.get("position", b""), ROW["position"]))

    @property
    def is_complete(self) -> bool:
        """Tell whether every record could be read."""
        read = self.rows + len(self.feedback) // FEEDBACK.itemsize + self.erased
        return read == self.end - self.start


def extended(chunk: Chunk, records: Iterable[tuple[int, Record]], end: int) -> Chunk:
    """Add records to a chunk, which then reaches up to position `end`."""
    routes = {route: code for code, route in enumerate(chunk.routes)}
    categories = {category: code for code, category in enumerate(chunk.categories)}
    ids, rows, feedback = [], [], []
    erased = chunk.erased
    for position, record in records:
        if record is BLANK:
            erased += 1
            continue
        if isinstance(record, Feedback):
            feedback.append((digest(record.id), position, record.at, record.ok))
            continue
        route, row = describe(record)
        row.position = position
        row.route = routes.setdefault(route, len(routes))
        row.category = categories.setdefault(record.category or None, len(categories))
        ids.append(record.id.replace("\0", "") + "\0")
        rows.append(structs.astuple(row))
    added = np.array(rows, ROW)
    return structs.replace(
        chunk,
        end=end,
        erased=erased,
        ids=chunk.ids + "".join(ids).encode(),
        routes=tuple(routes),
        categories=tuple(categories),
        columns={name: _stored(chunk.column(name), added[name]) for name in ROW.names or ()},
        feedback=chunk.feedback + np.array(feedback, FEEDBACK).tobytes(),
    )


def _stored(old: Column, added: Column) -> memoryview:
    values = np.concatenate((old, added))
    # Bits are compared, since NaN is not equal to itself.
    bits = values.view(f"u{values.itemsize}")
    return (values[:1] if (bits == bits[:1]).all() else values).data


def priced(chunk: Chunk, prices: Prices, version: int) -> Chunk:
    """Add a cost to each row that has none yet, or to all if the prices have changed."""
    kept = chunk.costs if chunk.prices == version else b""
    start = len(kept) // 8
    has_tokens = chunk.column("flags")[start:] & (Flag.usage | Flag.estimated).value != 0
    rows = start + np.flatnonzero(has_tokens)
    costs = np.append(np.frombuffer(kept), np.full(len(has_tokens), np.nan))
    costs[rows] = _costs(chunk, rows, prices)
    return structs.replace(chunk, costs=costs.tobytes(), prices=version)


def _costs(chunk: Chunk, rows: Column, prices: Prices) -> list[float | None]:
    """Price some rows. An unknown cost is None."""
    models = [_model_to_price(route, prices) for route in chunk.routes]

    def column(name: str) -> Any:
        return np.nan_to_num(chunk.column(name)[rows]).tolist()

    # Finding a tariff takes as long as applying it, and no price changes within a minute.
    @cache
    def tariff_at(code: int, minute: int) -> Tariff | None:
        route = chunk.routes[code]
        options = (route.service_tier, route.speed, route.inference_geo)
        return prices.tariff(route.provider, models[code], 60 * minute, *options)

    minutes = (chunk.column("at")[rows].astype(int) // 60).tolist()
    counts = map(Tokens, *map(column, TOKEN_KINDS))
    extras = map(column, ("cache_write_long", "web_searches", "reported_cost_usd"))
    costs = []
    for code, minute, tokens, long_write, searches, reported in zip(
        column("route"), minutes, counts, *extras, strict=True
    ):
        route = chunk.routes[code]
        tier, speed, region = route.service_tier, route.speed, route.inference_geo
        usage = Usage(tokens, long_write, tier, speed, searches, reported, region)
        if reported:
            costs.append(prices.cost(route.provider, models[code], usage, 60 * minute))
        else:
            tariff = tariff_at(code, minute)
            costs.append(tariff.cost(usage) if tariff else None)
    return costs


def _model_to_price(route: Route, prices: Prices) -> str:
    """Name the model to price: the one that answered, as the requested name may be an alias.

    The requested name is used if the user gave it a price, or if the one that answered has none.
    """
    asked = prices.tariff(route.provider, route.model or "")
    own_price = asked is not None and asked.is_override
    if route.answered_by and not own_price and prices.tariff(route.provider, route.answered_by):
        return route.answered_by
    return route.model or ""
