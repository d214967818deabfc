"""Reading, editing, diffing, cutting and masking text."""
