"""Builds a draft from a ZMW's subreads, and refines a draft before the network reads it.

`backbone` builds one. It starts from a single subread, and takes these steps in order:

    majority    replaces each base with the one that most passes show
    ends        decides where the insert starts and ends
    gaps        fills in the stretches that the draft lacks
    tandem      sets the number of units in long tandem repeats

Between those steps, `adapters` cuts out adapters that the instrument missed, `artefacts` finds strands that are too
unlike to share a draft, and `prospects` gives up on passes that are too few for their noise.

`refining` takes any draft, ours or ccs's, through `gaps`, `tandem` and the pair-HMM's edits. It then has `stretches`
call each short-period repeat and heteroduplex site as a whole.
"""
