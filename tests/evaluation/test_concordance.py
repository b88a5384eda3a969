import numpy as np

from gatejax.dna.genomes import mutate, random_template
from gatejax.dna.sequences import decode, reverse_complement
from gatejax.evaluation.concordance import compare, count_errors, oriented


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


def test_the_nearer_strand_is_found_at_any_distance_and_a_tie_keeps_the_given_one():
    rng = np.random.default_rng(0)
    for length, rate in [(30, 0), (2000, 0.01), (2000, 0.1), (3000, 0.4), (3000, 1)]:
        template = random_template(length, rng)
        strands = decode(template), decode(reverse_complement(template))
        like = decode(mutate(template, rate, rng))
        distances = [count_errors(strand, like) for strand in strands]
        assert distances[0] != distances[1]
        assert oriented(strands[0], like) == oriented(strands[1], like) == strands[np.argmin(distances)]
    assert (oriented("AAC", ""), oriented("AAC", "N"), oriented("GTT", "N")) == ("AAC", "AAC", "GTT")
