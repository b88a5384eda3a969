"""Makes and refines a draft: backbone, majority, ends, adapters, repeats and heteroduplexes."""
