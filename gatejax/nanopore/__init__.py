"""Reads nanopore signal, basecalls it, and trains basecallers on it."""
