"""What `from corral import ...` offers. docs/library.md is its manual."""
