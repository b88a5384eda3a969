"""Reads another basecaller's calls."""

from collections.abc import Iterator
from pathlib import Path

import pysam

from gatejax.errors import GatejaxError


def read_calls(path: Path) -> Iterator[tuple[str, str]]:
    """Names and sequences, from FASTA or FASTQ, plain or gzipped, or from BAM or SAM, aligned or not."""
    try:
        if path.suffix.lower() in (".bam", ".sam"):
            with pysam.AlignmentFile(str(path.absolute()), check_sq=False) as bam:
                own = (one for one in bam.fetch(until_eof=True) if not (one.is_secondary or one.is_supplementary))
                yield from ((one.query_name or "", one.get_forward_sequence() or "") for one in own)
        else:
            with pysam.FastxFile(str(path.absolute())) as records:
                # Albacore added the name of its analysis to the read's ID.
                yield from (((one.name or "").partition("_Basecall_")[0], one.sequence or "") for one in records)
    except (OSError, ValueError) as error:
        raise GatejaxError(f"{path}: not a whole FASTA, FASTQ or BAM file of calls ({error})") from error
