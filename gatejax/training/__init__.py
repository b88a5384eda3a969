"""The trainer. It is handed a loss function and batches, and knows no sequencer."""
