"""PacBio's files: subreads, drafts, headers, tags, kinetics codecs, the .pbi index and SubreadSets."""
