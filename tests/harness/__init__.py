"""What the whole-program tests, the benchmarks and the demo share."""
