import numpy as np

from gatejax.dna.genomes import mutate, random_template
from gatejax.dna.sequences import decode
from gatejax.evaluation.concordance import compare, count_errors


def test_errors_are_charged_to_the_start_of_a_homopolymer():
    assert compare("CGTAAAAC", "CGTAAAC").error_positions().tolist() == [3]
    assert compare("CGTAAC", "CGTAAAC").error_positions().tolist() == [3]
    assert compare("CGT", "CGTA").error_positions().tolist() == [2]


def test_pieces_of_the_truth_hold_all_of_it_and_no_new_errors():
    rng = np.random.default_rng(0)
    for _ in range(50):
        template = random_template(200, rng)
        read, truth = decode(mutate(template, 0.08, rng)), decode(template)
        concordance, cut = compare(read, truth), rng.integers(1, len(read))
        offset = concordance.truth_offsets()[cut]
        assert concordance.truth_offsets()[[0, -1]].tolist() == [0, len(truth)]
        assert len(concordance.error_positions()) == count_errors(read, truth)
        halves = count_errors(read[:cut], truth[:offset]) + count_errors(read[cut:], truth[offset:])
        assert halves == count_errors(read, truth)
