"""DNA as small integers (`sequences`), templates to simulate reads from (`genomes`), and mapping to a reference."""
