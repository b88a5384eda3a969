"""Finds the true sequence of each ZMW for training, in an assembly or in DeepConsensus's files."""
