"""GATE, the polishing network, with its inputs and its alignment loss."""
