"""Measurements that are run by hand. docs/benchmarks.md has the methods and the figures."""
