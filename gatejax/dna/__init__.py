"""DNA as small integers, and genomes to simulate reads from."""
