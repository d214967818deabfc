"""The loop, and what it works with: messages, events, tools and memory. It knows no service and prints nothing."""
