"""Data sets, peers and tables that several experiments share."""
