"""What surrounds one run: its briefing, its check, its record and its result."""
