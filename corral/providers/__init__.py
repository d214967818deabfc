"""The services behind a model: Gemini and Chat Completions, and how their failures are retried."""
