"""The shipped model, end to end."""

import numpy as np
import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.bam.drafts import read_drafts
from gatejax.pacbio.simulation.run import Run, write_run
from tests.consensus.hard import distance, flanked, polisher, zmw
from tests.helpers import contents, errors, of_zmw, records, rewrite


def predicted_errors(reads):
    return sum((1 - read.rq) * len(read.sequence) for read in reads)


def polish_folder(folder, subreads="subreads_to_ccs.bam", ccs="ccs.bam", **options):
    return gatejax.polish(folder / subreads, folder / ccs, **options)


def test_each_stage_removes_errors_and_the_qualities_count_the_rest(tmp_path):
    write_run(Run(molecules=30, length=3000, passes=6, seed=2), tmp_path)
    evidence, gate = (polish_folder(tmp_path, min_quality=0, evidence_only=flag) for flag in (True, False))
    assert (
        errors(gate, tmp_path)
        < 0.95 * errors(evidence, tmp_path)
        < 0.7 * errors(read_drafts(tmp_path / "ccs.bam"), tmp_path)
    )
    for reads in (evidence, gate):
        hifi = [read for read in reads if read.rq >= 0.99]
        assert predicted_errors(hifi) == pytest.approx(errors(hifi, tmp_path), rel=0.3)


def test_a_read_depends_on_neither_threads_nor_other_molecules(run, polished, tmp_path):
    for threads in (1, 5):
        assert contents(polish_folder(run, threads=threads)) == contents(polished)
    alone = [rewrite(run / name, tmp_path / name, select=of_zmw(2)) for name in ("subreads_to_ccs.bam", "ccs.bam")]
    assert contents(gatejax.iter_polished(*alone)) == contents(polished[2:3])


def test_progress_counts_every_draft(run):
    seen = []
    polish_folder(run, progress=lambda *counts: seen.append(counts))
    assert seen == [(1, 4), (2, 4), (3, 4), (4, 4)]


@pytest.mark.parametrize("option", [{"threads": 0}, {"min_quality": 0.99}, {"min_quality": float("nan")}])
def test_senseless_options_are_refused(run, option):
    with pytest.raises(GatejaxError, match=r"threads|Phred"):
        polish_folder(run, **option)


@pytest.mark.parametrize("subreads", ["subreads_to_ccs.bam", "subreads.bam"])
def test_hg002_has_at_most_9_errors_and_honest_qualities(data, subreads):
    folder = data / "pacbio" / "hg002_test"
    reads = polish_folder(folder, subreads)
    assert len(reads) == 2
    assert errors(reads, folder) <= 9
    assert 0.5 < predicted_errors(reads) / errors(reads, folder) < 2


def test_real_kinetics_the_wrong_way_round_lose_confidence(data, tmp_path):
    def turn(record):
        for tag in ("pw", "ip") if record.is_reverse else ():
            record.set_tag(tag, record.get_tag(tag)[::-1])

    folder = data / "pacbio" / "hg002_train"
    turned = gatejax.polish(rewrite(folder / "subreads_to_ccs.bam", tmp_path / "in.bam", turn), folder / "ccs.bam")
    assert predicted_errors(polish_folder(folder)) < 0.9 * predicted_errors(turned)


def test_poor_real_drafts_are_filtered_by_default(data, tmp_path):
    summary = polish_folder(data / "pacbio" / "hg002_train", output=tmp_path / "out.bam")
    assert summary.outcomes == {Outcome.POLISHED: 2, Outcome.LOW_QUALITY: 4}


def test_sequel_ii_through_actc_agrees_with_our_own_alignment(data, tmp_path):
    folder = data / "pacbio" / "sequel2"
    summary = polish_folder(folder, output=tmp_path / "out.bam")
    assert summary.outcomes == {Outcome.POLISHED: 3, Outcome.NO_SUBREADS: 3}
    own = {read.name: read for read in polish_folder(folder, "subreads.bam")}
    assert len(own) == 6
    pairs = [(record.query_sequence, own[record.query_name]) for record in records(tmp_path / "out.bam")[:3]]
    differences = sum(count_errors(sequence, read.sequence) for sequence, read in pairs)
    assert differences < predicted_errors([read for _, read in pairs])


def test_minimap2_alignments_with_no_tags_and_fasta_drafts(data):
    reads = polish_folder(data / "pacbio" / "hg002_no_kinetics", ccs="ccs.fasta")
    assert len(reads) == 5
    assert min(read.rq for read in reads) > 0.99


def test_the_vendors_kinetics_are_dropped_from_a_polished_read(data):
    folder = data / "pacbio" / "kinetics"
    (draft,), (read,) = read_drafts(folder / "ccs.bam"), polish_folder(folder, "subreads.bam")
    kinetics = {"fi", "fp", "ri", "rp"}
    assert kinetics <= {tag[0] for tag in draft.tags}
    assert not kinetics & {tag[0] for tag in read.tags}


@pytest.mark.parametrize("name", ["empty.ccs.bam", "by_strand.ccs.bam", "revio_hifi.bam", "two_movies.ccs.bam"])
def test_real_drafts_pass_through_a_real_header_with_no_subreads(data, tmp_path, name):
    folder = data / "pacbio" / "formats"
    polish_folder(folder, "empty.subreads.bam", name, output=tmp_path / "out.bam", min_quality=0)
    written = [(record.query_name, record.query_sequence) for record in records(tmp_path / "out.bam")]
    assert written == [(draft.name, draft.sequence) for draft in read_drafts(folder / name)]


def test_clean_deep_zmws_reach_q50():
    polish, rng = polisher(), np.random.default_rng(0)
    templates = [flanked(rng, flank=500) for _ in range(5)]
    reads = [polish(zmw(rng, template, passes=60))[0][1] for template in templates]
    assert [distance(*pair) for pair in zip(reads, templates, strict=True)] == [0] * 5
    assert np.median([read.rq for read in reads]) > 1 - 10**-5.2
