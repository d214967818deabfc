"""Confine the commands that the model runs. docs/safety.md says what each level guards."""
