"""Labels, presets, training and export for the polisher. Nothing here imports TensorFlow."""
