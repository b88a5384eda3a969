"""Takes scaled signal to a read: chunk, batch, decode, join and finish."""
