from tests.helpers import ROOT, call
from tests.hosts import bare_python


def test_the_recipe_loads_where_there_is_no_tensorflow_or_pysam():
    result = call(*bare_python("experiments.recipes.train_basecaller"), "train", "--work", "nowhere", cwd=ROOT)
    assert "real.pack: cannot read" in result.stderr
