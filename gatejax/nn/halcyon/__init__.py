"""Halcyon, the basecalling network, with its decoders.

`network` takes signal through these in order, at the sizes of `config`:

inception             convolutions, which turn samples into frames
recurrent             the encoder's LSTMs
crf                   a head that scores sequences frame by frame, and its loss
monotonic_attention   how the other head, the attention decoder, moves along the frames
beam_search           finds that decoder's likeliest sequence
"""
