"""Labels, examples, training and export for the basecaller."""
