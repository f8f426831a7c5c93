"""The benchmark harness.

It imports only the standard library, and leaves heavy work to `programs/`: Linux starts a
child's peak memory at its parent's, so a large harness would spoil that figure.
"""
