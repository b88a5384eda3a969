import pysam

from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.drafts import sequences_by_molecule
from gatejax.pacbio.records import molecule_name


def records(path):
    with pysam.AlignmentFile(str(path), check_sq=False) as bam:
        return list(bam)


def header(path):
    with pysam.AlignmentFile(str(path), check_sq=False) as bam:
        return str(bam.header).strip().splitlines()


def rewrite(source, target, each=None, select=None):
    """Copies a BAM. `each` edits a record in place, and `select` makes a new list of records from the old."""
    with pysam.AlignmentFile(str(source), check_sq=False) as old, pysam.AlignmentFile(str(target), "wb", old) as new:
        for record in select(list(old)) if select else old:
            if each:
                each(record)
            new.write(record)
    return target


def of_hole(hole, keep=True):
    return lambda old: [record for record in old if (record.get_tag("zm") == hole) == keep]


def drop_tags(*names):
    def edit(record):
        for name in names:
            record.set_tag(name, None)

    return edit


def contents(reads):
    return [(read.name, read.sequence, read.qualities.tolist()) for read in reads]


def errors(reads, folder):
    truth = sequences_by_molecule(folder / "truth.fasta")
    return sum(count_errors(read.sequence, truth[molecule_name(read.name)]) for read in reads)
