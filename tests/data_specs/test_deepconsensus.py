import pytest
import tensorflow as tf

from data_specs.deepconsensus import imported_source
from data_specs.preparation import prepare
from gatejax.consensus.call.caller import Caller
from gatejax.dna.sequences import decode, encode
from gatejax.errors import GatejaxError
from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.bam.drafts import sequences_by_zmw
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.inputs import open_inputs
from gatejax.streaming.chunks import Chunk
from gatejax.training.datasets.splits import Split


@pytest.fixture
def folder(data):
    return data / "pacbio" / "hg002_train"


@pytest.fixture
def original(folder):
    return folder / "deepconsensus_examples.tfrecord.gz"


def imported(*paths, bed=None, table=None):
    with imported_source(paths, bed, table, Chunk()) as source:
        return [task() for task in source.tasks]


def rewritten(source, target, change=lambda records: records):
    target.parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(target), "GZIP") as writer:
        for record in change(list(tf.data.TFRecordDataset(str(source), "GZIP").as_numpy_iterator())):
            writer.write(record)
    return target


def pieces(subread, length=40):
    cells = [bytes(cell) for cell in zip(subread.bases, subread.pw, subread.ip, strict=True)]
    return {b"".join(cells[start : start + length]) for start in range(len(cells) - length)}


def test_windows_join_into_the_molecules_that_they_came_from(folder, original):
    drafts, truths = (sequences_by_zmw(folder / name) for name in ("ccs.bam", "truth.fasta"))
    with open_inputs([folder / "subreads_to_ccs.bam"], folder / "ccs.bam") as inputs:
        passes = {zmw_name(one.draft.name): one.passes for one in inputs.molecules()}
    stretches = imported(original)
    assert sum(len(one.molecule.draft.sequence) for one in stretches) > 23_000
    for one in stretches:
        name = zmw_name(one.molecule.draft.name)
        assert one.molecule.draft.sequence in drafts[name]
        assert one.truth.sequence in truths[name]
    longest = max(stretches, key=lambda one: len(one.truth.sequence))
    own = passes[zmw_name(longest.molecule.draft.name)]
    for reverse in (False, True):
        real = set().union(*(pieces(one.subread) for one in own if one.reverse == reverse))
        ours = set().union(*(pieces(one.subread) for one in longest.molecule.passes if one.reverse == reverse))
        assert len(ours & real) > 0.9 * len(ours) > 0  # DeepConsensus removed long insertions.


def test_imported_molecules_give_windows_whose_passes_support_their_labels(original, model):
    for one in imported(original):
        draft = one.molecule.draft.sequence
        if len(draft) > 2000:
            calls = Caller(model, evidence_only=True)(encode(draft), one.molecule.passes, one.molecule.sn)
            assert count_errors(decode(calls.bases), one.truth.sequence) <= count_errors(draft, one.truth.sequence) + 1


def test_shuffled_records_give_the_papers_windows_alone(original, tmp_path):
    backwards = rewritten(original, tmp_path / "train.tfrecord.gz", reversed)
    with imported_source([backwards], None, None, Chunk()) as source:
        windows = prepare(source, tmp_path / "data").windows
    assert windows["paper"]["kept"] == {"train": 333, "tune": 0, "test": 0}
    assert windows["small"]["kept"]["train"] == 0 < windows["small"]["dropped"]["too short a stretch for the evidence"]


def test_the_split_comes_from_the_name_or_the_bed_file(folder, original, tmp_path):
    def splits(*paths, **options):
        return {Split(one.truth.splits[0]) for one in imported(*paths, **options)}

    validation = rewritten(original, tmp_path / "eval" / "train_run1.tfrecord.gz")
    assert splits(validation) == splits(validation, bed=folder / "truth.bed") == {Split.TUNE}
    with pytest.raises(GatejaxError, match="its name gives two splits"):
        imported(validation.rename(tmp_path / "hg002_train.test.tfrecord.gz"))
    rewritten(original, validation)
    (tmp_path / "table").write_text("tig00003218 chr20\ntig00021280 chr1\n")
    assert splits(original, bed=folder / "truth.bed", table=tmp_path / "table") == {Split.TRAIN, Split.TEST}
    with pytest.raises(GatejaxError, match="its name gives no split"):
        imported(original, validation)


def test_other_files_are_refused(folder, original, tmp_path):
    def without_labels(records):
        example = tf.train.Example.FromString(records[0])
        del example.features.feature["label/encoded"]
        return [example.SerializeToString()]

    (tmp_path / "cut.gz").write_bytes(original.read_bytes()[:500_000])
    for path, cause in [
        (rewritten(original, tmp_path / "inference.gz", without_labels), "has no labels"),
        (tmp_path / "cut.gz", "not a whole TFRecord"),
        (folder / "ccs.bam", "not a whole TFRecord"),
        (tmp_path / "absent.gz", "no such file"),
    ]:
        with pytest.raises(GatejaxError, match=cause):
            imported(path)
