"""Compiled reading and writing of LIBSVM text."""
