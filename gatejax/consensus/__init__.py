"""From the passes of one ZMW to its bases. Nothing here opens a file of reads or knows a BAM tag."""
