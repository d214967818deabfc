"""Everything that makes a run possible to take back."""
