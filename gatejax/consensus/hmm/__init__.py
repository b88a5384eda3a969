"""The pair-HMM: its error model, its forward and backward tables, and the edits that it scores."""
