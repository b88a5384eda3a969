import pytest

from gatejax.pacbio.bam.drafts import read_drafts

FASTQ = "@m/1/ccs np:i:7\trq:f:0.99\nACGT\n+\nI#5I\n"


@pytest.mark.parametrize(
    "text", [FASTQ, FASTQ.replace("\n", " \n"), FASTQ.replace("\n", "\r\n"), "\ufeff" + FASTQ, FASTQ.rstrip()]
)
def test_fastq_as_editors_save_it(tmp_path, text):
    (path := tmp_path / "ccs.fastq").write_bytes(text.encode())
    (draft,) = read_drafts(path)
    assert (draft.name, draft.sequence, draft.tag("np")) == ("m/1/ccs", "ACGT", 7)
    assert draft.qualities.tolist() == [40, 2, 20, 40]
