"""Runs a command over a stream of any length: the job driver, workers, chunks, the journal and the summary."""
