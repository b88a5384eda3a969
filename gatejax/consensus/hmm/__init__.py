"""The pair-HMM, which says how likely the passes are under a draft and under each edit to it.

Most of a draft is scored in a narrow band round each pass's alignment. `evidence` takes these steps in order:

    error_model        the HMM's parameters, and their fit to one ZMW
    paths              the passes and their alignments, as flat arrays
    forward_backward   the recurrence
    tracing            new paths, traced through its tables
    edits              the kinds of edit, and how to apply them
    nomination         which edits to score
    edit_scores        each pass's log-likelihood ratio for each edit

`pileup` shows the paths by draft position, and `multi_base_edits` proposes longer edits from them.

Tandem repeats, and sites where the strands differ, are scored stretch by stretch:

    pieces        cuts out what each pass read over the stretch
    counting      counts a repeat's bases in each piece, by the recurrence of `wraparound`
    wide_band     scores templates in a band that depends on no alignment, with `wide_tables` and `wide_edits`
    candidates    lists the edits to a template, and their prior
    climbing      applies the best of those edits until none helps
    strands       judges whether the two strands differ
    patches       the records that hold the results
"""
