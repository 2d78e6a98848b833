"""What a call is likely to cost, and the most that it can cost, before it is made."""

import math
from typing import Any

import msgspec
from msgspec import Struct

from relevo.client.targets import Target
from relevo.pricing import Prices, Tariff
from relevo.project import Project
from relevo_proxy.dialects import Prepared, estimate_tokens, prepare
from relevo_proxy.dialects.adapting import neutral_name
from relevo_proxy.dialects.neutral import Media, Request, Tokens, ToolResult, Usage, WireRequest
from relevo_proxy.dialects.rules import rule_for

MOST_OUTPUT = 131_072
"""What a model is taken to write at most, when a request sets no limit."""

_TYPICAL_OUTPUT = 300
_TYPICAL_REASONING = {"low": 300, "medium": 1000, "high": 2500, "xhigh": 5000, "max": 10_000}
_TIGHT_LIMIT = 4096
_ROOMY_LIMIT = 16_384
_CALLS_IN_BUDGET = 16
# Providers add their own preamble, above all to requests with tools.
_HIDDEN_INPUT = 500
_MOST_PER_MEDIUM = {"image": 50_000, "audio": 50_000, "document": 200_000, "video": 200_000}


class ModelRequest(Struct, frozen=True, kw_only=True):
    """One request for one model, with its size in tokens."""

    target: Target
    wire: WireRequest
    effort: str | None = None
    parameters: dict[str, Any] = {}
    own_limit: bool
    """The request or the user limits the output, so an answer that is cut short has failed."""
    typical_input: int
    typical_output: int
    most_input: int


class PricedRequest(Struct, frozen=True):
    prepared: Prepared
    tariff: Tariff | None
    worst_usd: float
    changes: tuple[str, ...]


def model_request(
    target: Target,
    wire: WireRequest,
    request: Request,
    *,
    effort: str | None = None,
    parameters: dict[str, Any],
    seen: Usage | None = None,
) -> ModelRequest:
    """`seen` is what the same request used in production."""
    media = [
        medium
        for message in request.messages
        for part in message.parts
        for medium in (part.parts if isinstance(part, ToolResult) else (part,))
        if isinstance(medium, Media)
    ]
    # No tokenizer makes more tokens than bytes. Media are counted by kind, not by their base64.
    most_input = _HIDDEN_INPUT + len(msgspec.json.encode(wire.body))
    most_input += sum(_MOST_PER_MEDIUM[medium.kind] - len(medium.data or "") for medium in media)
    if seen and not effort and target.model == wire.model:
        output = seen.tokens.output
    else:
        rule = rule_for(target.provider_name, target.model, {})
        level = effort or request.effort or rule.default_effort
        output = seen.tokens.output - seen.tokens.reasoning if seen else _TYPICAL_OUTPUT
        output += _TYPICAL_REASONING.get(level or "", 0)
    limited = any(neutral_name(k) == "max_tokens" and v for k, v in parameters.items())
    return ModelRequest(
        target=target,
        wire=wire,
        effort=effort,
        parameters=parameters,
        own_limit=limited or (request.max_tokens is not None and "max_tokens" not in parameters),
        typical_input=estimate_tokens(request, target.model),
        typical_output=output,
        most_input=most_input,
    )


class RequestPricer:
    def __init__(self, project: Project, budget_usd: float, at_once: int) -> None:
        """`at_once` is how many calls the budget should have room for."""
        self.prices = Prices(project.config.prices, project.providers)
        self._rules = project.config.models
        self._budget_usd = budget_usd
        self._at_once = at_once

    def price(
        self,
        ask: ModelRequest,
        rejected: frozenset[str] = frozenset(),
        min_output: int = 0,
        at_most: int = MOST_OUTPUT,
        roomy: bool = False,
    ) -> PricedRequest:
        """`min_output` and `at_most` bound the output's limit. Raises Untranslatable."""
        target = ask.target
        prepared = self._prepare(ask, ask.parameters, rejected)
        tier, speed = prepared.body.get("service_tier"), prepared.body.get("speed")
        tariff = self.prices.tariff(
            target.provider_name, target.model, None, tier and str(tier), speed and str(speed)
        )
        usual = limit = prepared.max_output_tokens or MOST_OUTPUT
        if not ask.own_limit:
            limit = max(min_output, min(usual, self._limit(tariff, ask.typical_output, roomy)))
        limit = min(limit, at_most) if at_most < MOST_OUTPUT or not ask.own_limit else limit
        changes = prepared.changes
        if limit != usual:
            prepared = self._prepare(ask, {**ask.parameters, "max_tokens": limit}, rejected)
            why = (
                "the most that the model takes" if limit == at_most else "so that the budget holds"
            )
            changes = (*prepared.changes, f"output limited to {limit:,} tokens, {why}")
        most_output = (prepared.max_output_tokens or MOST_OUTPUT) * _choices(prepared.body)
        worst_usd = tariff.worst(ask.most_input, most_output) if tariff else 0.0
        return PricedRequest(prepared, tariff, worst_usd, changes)

    def _prepare(
        self, ask: ModelRequest, parameters: dict[str, Any], rejected: frozenset[str]
    ) -> Prepared:
        target = ask.target
        return prepare(
            ask.wire,
            target.provider_name,
            target.provider,
            target.model,
            effort=ask.effort,
            parameters=parameters,
            rules=self._rules,
            rejected=rejected,
        )

    def _limit(self, tariff: Tariff | None, typical_output: int, roomy: bool) -> int:
        """A cap can be hard only if each call's output is bounded, so a dear model gets a limit.

        The first is tight, so that many calls fit at once and a hang forfeits little. The roomy
        one is for a model that has shown that it needs more.
        """
        per_token = tariff.worst(0, 1) - tariff.worst(0, 0) if tariff else 0.0
        affordable = self._budget_usd / per_token if per_token else math.inf
        limit = max(affordable / _CALLS_IN_BUDGET, min(_ROOMY_LIMIT, affordable / 4))
        # Calls in flight may take half of the budget.
        if not roomy and affordable / 2 < MOST_OUTPUT * self._at_once:
            tight = min(max(affordable / 4 / self._at_once, _TIGHT_LIMIT), _ROOMY_LIMIT)
            limit = min(limit, max(tight, 8 * typical_output))
        limit = min(max(limit, 4 * typical_output, 256), MOST_OUTPUT)
        return int(2 ** math.floor(math.log2(limit)))


def typical_usd(ask: ModelRequest, quote: PricedRequest) -> float | None:
    if quote.tariff is None:
        return None
    output = min(ask.typical_output, quote.prepared.max_output_tokens or MOST_OUTPUT)
    tokens = Tokens(input=ask.typical_input, output=output * _choices(quote.prepared.body))
    return quote.tariff.cost(Usage(tokens))


def _choices(body: dict[str, Any]) -> int:
    config = body.get("generationConfig") or body.get("generation_config")
    config = config if isinstance(config, dict) else {}
    count = body.get("n") or config.get("candidateCount") or config.get("candidate_count")
    return max(1, count) if isinstance(count, int) else 1
