"""Kinds of work that both we and peers can do, each with the way that we do it."""
