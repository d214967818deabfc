"""What a run may spend, and what it cost. List prices come with genai-prices, so nothing is fetched."""

from collections.abc import Sequence

from corral.engine.model import Reply, Usage, total_usage
from corral.errors import ConfigurationError, LimitError
from corral.providers.endpoint import Endpoint, Provider, prefix_of


class Budget:
    def __init__(self, tokens: int | None, dollars: float | None, endpoints: Sequence[Endpoint]) -> None:
        """Refuses a limit on cost unless every model has a price."""
        self._tokens = tokens
        self._dollars = dollars
        self._endpoint = endpoints[0]
        for endpoint in endpoints:
            if dollars and _price(endpoint, endpoint.model, Usage()) is None:
                raise ConfigurationError(f"--max-cost needs a price, and that of {endpoint.model} is not known.")

    def keep(self, replies: Sequence[Reply]) -> None:
        """Raises LimitError if no more may be spent."""
        spent = total_usage(replies).total_tokens
        if self._tokens and spent >= self._tokens:
            raise LimitError(f"Stopped at the token budget: {spent} of {self._tokens} are spent.")
        if not self._dollars:
            return
        if any(reply.usage.total_tokens == 0 for reply in replies if not reply.flaw):
            raise LimitError("Stopped, because the server reports no tokens and so --max-cost cannot be kept.")
        cost = cost_usd(self._endpoint, replies) or 0
        if cost >= self._dollars:
            raise LimitError(f"Stopped at the limit on cost: ${cost:.4f} of ${self._dollars:g} are spent.")


def cost_usd(endpoint: Endpoint, replies: Sequence[Reply]) -> float | None:
    """None for a model that the table does not know. Each request is priced alone, as rates go by its size."""
    prices = [_price(endpoint, reply.model, reply.usage, reply.cache_write_tokens) for reply in replies]
    if not prices or None in prices:
        return None
    return round(sum(filter(None, prices)), 8)


def _price(endpoint: Endpoint, model: str, usage: Usage, cache_write_tokens: int = 0) -> float | None:
    import genai_prices

    try:
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=cache_write_tokens,
            output_tokens=usage.output_tokens + usage.thinking_tokens,
        )
        if endpoint.provider is Provider.CHAT_COMPLETIONS:
            return float(genai_prices.calc_price(tokens, model, provider_api_url=endpoint.base_url).total_price)
        provider = prefix_of(model) or "google"  # A fallback may be another provider's.
        name = model.removeprefix(f"{provider}:").removeprefix("models/")
        return float(genai_prices.calc_price(tokens, name, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return None
