import numpy as np

from gatejax.dna.mapping import Mapper, contig_lengths
from gatejax.dna.sequences import decode, reverse_complement


def test_a_chimera_gives_a_hit_for_each_part_and_a_second_copy_only_if_asked(tmp_path):
    unique, repeat = (np.random.default_rng(seed).integers(4, size=3000, dtype=np.uint8) for seed in (0, 1))
    fasta = tmp_path / "reference.fasta"
    fasta.write_text(f">a\n{decode(unique)}\n>b\n{decode(repeat)}\n>c\n{decode(repeat)}\n")
    mapper, query = Mapper(fasta, "map-hifi"), decode(reverse_complement(unique[:2000])) + decode(repeat[:1000])
    best, other = mapper.hits(query)
    assert best == ("a", 0, 2000, True, 0, 2000, "2000M", 2000)
    assert (other.reverse, other.first, other.last) == (False, 2000, 3000)
    assert decode(mapper.bases_under(best)) == decode(unique[:2000])
    assert sorted(hit.contig for hit in mapper.hits(query, secondary=True)) == ["a", "b", "c"]
    assert contig_lengths(fasta) == dict.fromkeys("abc", 3000)
