"""skcours beside its peers, in time, memory and quality. See `doc/benchmarks.md`."""
