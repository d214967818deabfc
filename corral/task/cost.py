"""What a run cost at list prices, from the table that genai-prices ships. Nothing is fetched."""

from collections.abc import Sequence

from corral.engine.model import Reply, Usage
from corral.errors import LimitError
from corral.providers.endpoint import Endpoint, Provider


def cost_usd(endpoint: Endpoint | None, replies: Sequence[Reply]) -> float | None:
    """None for a model that the table does not know. Each request is priced alone, as rates go by its size."""
    prices = [price(endpoint, reply.model, reply.usage) for reply in replies] if endpoint else []
    return round(sum(filter(None, prices)), 8) if prices and None not in prices else None


def keep_to_budget(tokens: int | None, dollars: float | None, endpoint: Endpoint, replies: Sequence[Reply]) -> None:
    """Raises LimitError if no more may be spent."""
    if tokens and (spent := sum(reply.usage.total_tokens for reply in replies)) >= tokens:
        raise LimitError(f"Stopped at the token budget: {spent} of {tokens} are spent.")
    if dollars and any(not (reply.flaw or reply.usage.total_tokens) for reply in replies):
        raise LimitError("Stopped, because the server reports no tokens and so --max-cost cannot be kept.")
    if dollars and (cost := cost_usd(endpoint, replies) or 0) >= dollars:
        raise LimitError(f"Stopped at the limit on cost: ${cost:.4f} of ${dollars:g} are spent.")


def price(endpoint: Endpoint, model: str, usage: Usage) -> float | None:
    import genai_prices

    try:
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            cache_read_tokens=usage.cached_tokens,
            output_tokens=usage.output_tokens + usage.thinking_tokens,
        )
        if endpoint.provider is Provider.CHAT_COMPLETIONS:
            return float(genai_prices.calc_price(tokens, model, provider_api_url=endpoint.base_url).total_price)
        return float(genai_prices.calc_price(tokens, model.removeprefix("models/"), provider_id="google").total_price)
    except (LookupError, ValueError):
        return None
