"""The benchmarks of `make bench`: one module for each area, on harness.py and table.py."""
