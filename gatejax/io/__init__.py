"""Bytes in and out: BAM, FASTA and FASTQ, tables, atomic files, storage and temporary indexes."""
