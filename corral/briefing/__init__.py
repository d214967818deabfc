"""The first message: what the model would have spent its first requests asking for."""
