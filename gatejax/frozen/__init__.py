"""The frozen-model format, and the models that ship in the package."""
