"""DNA as small integers (`sequences`), and random templates to simulate reads from (`genomes`)."""
