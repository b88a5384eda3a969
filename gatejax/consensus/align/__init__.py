"""Aligns subreads to a template, which makes them passes.

`subreads.align_all` takes these steps in order:

tracts        finds the template's tandem repeats, where seeds mislead, with the costs of `periodic`
chains        finds exact matches, and their best chain on each strand
orientation   decides which strand each subread was read from
joining       aligns the bases between and beyond those, by the recurrence of `affine`
"""
