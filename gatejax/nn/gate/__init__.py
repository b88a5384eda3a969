"""GATE, the polishing network, with its inputs and its loss.

`network` takes a batch through these in order, at the sizes of `config`:

    windows          the inputs: passes, a draft and the pair-HMM's evidence, column by column
    pooling          embeds each pass and sums by strand; the `paper` preset uses `embeddings` instead
    conflict         adds how far the two strands disagree
    encoder          the transformer, from which a head gives each column's logits

They are built from the layers of `planes`. `alignment_loss` scores those logits against the true sequence.
"""
