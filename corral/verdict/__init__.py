"""Whether a run is done: the check, the evidence, and doubts about an answer. The exit code rests on this."""
