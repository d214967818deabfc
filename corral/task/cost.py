"""What a run cost at list prices, from the table that genai-prices ships. Nothing is fetched."""

from corral.providers.endpoint import Provider
from corral.task.result import Result


def cost_usd(result: Result) -> float | None:
    """None for a model that the table does not know. Each request is priced alone, as rates go by its size."""
    if not (endpoint := result.endpoint) or not result.usages:
        return None
    from genai_prices import Usage, calc_price

    total = 0.0
    for usage in result.usages:
        try:
            tokens = Usage(
                input_tokens=usage.prompt_tokens,
                cache_read_tokens=usage.cached_tokens,
                output_tokens=usage.output_tokens + usage.thinking_tokens,
            )
            if endpoint.provider is Provider.GEMINI:
                price = calc_price(tokens, endpoint.model.removeprefix("models/"), provider_id="google")
            else:
                price = calc_price(tokens, endpoint.model, provider_api_url=endpoint.base_url)
        except (LookupError, ValueError):
            return None
        total += float(price.total_price)
    return round(total, 8)
