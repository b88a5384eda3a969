"""Reads files of nanopore signal: one module for each format, and `files`, which chooses among them.

Each format's module has `read_file(path, wanted)`, which yields a signal for every read whose ID is wanted, damaged
or not, and `run_tags(path)`, which yields the tags of each run without reading any signal.
"""
