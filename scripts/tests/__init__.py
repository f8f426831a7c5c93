"""Tests of the benchmark harness; they run neither our programs nor any peer."""
