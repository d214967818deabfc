"""The services behind a model: Gemini, OpenAI, Anthropic and Chat Completions, and how their failures are retried."""
