import shutil

import numpy as np
import pytest

from gatejax import GatejaxError
from gatejax.nanopore.readers.damage import DamagedFileError
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.signal.chemistry import Chemistry, identify

FORMATS = {
    "dna_r9.blow5": "R9.4.1 DNA at 4000 Hz",
    "multi_gzip.fast5": "R9.4.1 DNA at 4000 Hz",
    "multi_vbz.fast5": "R9.4.1 DNA at 4000 Hz",
    "pod5_2025_r10_5khz.pod5": "R10.4.1 DNA at 5000 Hz",
    "pod5_v0.pod5": "unknown DNA at 4000 Hz",
    "rna002.blow5": "R9.4.1 RNA at 3000 Hz",
    "single_v0.6.fast5": "unknown DNA at 5000 Hz",
    "text_r10.slow5": "R10.4.1 DNA at 4000 Hz",
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_currents_in_picoamperes_and_its_chemistry(data, name):
    signals = list(read_signals(data / "nanopore" / "formats" / name))
    assert {str(one.run.chemistry) for one in signals} == {FORMATS[name]}
    for one in signals:
        assert len(one.name) == 36 and one.channel and one.run.run_id
        assert 40 < (np.median(one.raw) + one.offset) * one.scale < 160


def test_an_empty_fast5_has_no_reads(data):
    assert not list(read_signals(data / "nanopore" / "formats" / "empty.fast5"))


@pytest.mark.parametrize("name", ["multi_vbz.fast5", "pod5_v0.pod5", "dna_r9.blow5", "text_r10.slow5"])
@pytest.mark.parametrize("share", [0, 0.8])
def test_a_cut_file_is_named(data, tmp_path, name, share):
    content = (data / "nanopore" / "formats" / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(DamagedFileError, match=name):
        list(read_signals(tmp_path / name))


@pytest.mark.parametrize(
    ("tags", "pore", "molecule"),
    [({"exp_script_name": r"C:\RNA lab\nc\NC_48Hr_Sequencing_Run_FLO-MIN106_SQK-LSK108.py"}, "R9.4.1", "DNA"),
     ({"exp_script_name": "sequencing_MIN106_DNA", "flowcell_type": "flo-min111"}, "R10.3", "DNA"),
     ({"exp_script_name": "sequencing/sequencing_MIN106_DNA:FLO-MIN111:SQK-LSK109"}, "R10.3", "DNA"),
     ({"sequencing_kit": "sqk-lsk114"}, "R10.4.1", "DNA"), ({"flowcell_type": "FLO-MIN999"}, "FLO-MIN999", "DNA"),
     ({"sequencing_kit": "sqk-16s114-24"}, "R10.4.1", "DNA"), ({"sequencing_kit": "sqk-lsk112"}, "R10.4", "DNA"),
     ({"pore_type": "R10.4.1"}, "R10.4.1", "DNA"),
     ({"experiment_type": "internal"}, "unknown", "DNA"), ({"sequencing_kit": "SQK-RNA002"}, "unknown", "RNA")],
)  # fmt: skip
def test_the_chemistry_is_found_wherever_it_is_named(tags, pore, molecule):
    assert identify(tags, 4000.0) == Chemistry(pore, molecule, 4000)


def test_folders_are_searched_in_order_and_a_file_counts_once(tmp_path):
    for name in ("b/2.FAST5", "b/._2.fast5", "a/deep/1.pod5", "a/notes.txt", "c.blow5"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [path.name for path in signal_files([tmp_path, tmp_path / "b"])] == ["1.pod5", "2.FAST5", "c.blow5"]
    shutil.rmtree(tmp_path / "a" / "deep")
    (tmp_path / "a" / "loop").unlink()
    for name, cause in {"a": "holds no file", "a/notes.txt": "is not a file of signal", "z": "no such"}.items():
        with pytest.raises(GatejaxError, match=cause):
            signal_files([tmp_path / name])


def test_a_model_of_an_unknown_pore_is_not_for_every_pore_and_a_rate_may_be_a_little_off():
    known = [Chemistry("unknown", "DNA", 4000), Chemistry("R9.4.1", "DNA", 4000)]
    assert not Chemistry("R10.4.1", "DNA", 4000).fits(known)
    assert Chemistry("R9.4.1", "DNA", 4012).fits(known)
