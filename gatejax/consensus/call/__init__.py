"""Calls the bases and qualities of a draft.

`caller` runs the first three of these steps, with the network and the settings of a `model`:

    columns     gives each base of the refined draft, and each plausible insertion, a column with its log-odds
    windows     cuts the columns that may be wrong into the windows that `network` runs GATE on
    stitch      joins the network's calls, the columns between them and the patches into one read
    qualities   calibrates the read's qualities
"""
