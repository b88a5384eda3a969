"""The polishing engine, which turns the subreads of one ZMW into a read with qualities.

It opens no file of reads, and carries BAM tags without looking inside them. The data goes in this order:

    molecule   the records that come in: subreads, passes and drafts
    align      aligns the subreads to a draft, which makes them passes
    draft      builds a draft from subreads, and refines it by the scores of `hmm`
    hmm        fits a pair-HMM to the ZMW, and scores edits to the draft
    call       runs the network where the draft may be wrong, and gives bases and qualities

`train` makes examples from the same steps, and trains and calibrates the network. Imports run one way: `train`, `call`,
`draft`, `hmm`, `align`.
"""
