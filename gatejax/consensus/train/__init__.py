"""The path to a model of your own: truths, labels, presets, training and export. Nothing here imports TensorFlow."""
