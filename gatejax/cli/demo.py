"""`gatejax demo`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gatejax
from gatejax.cli.compilation_cache import keep_compiled_networks


def demo() -> None:
    """Simulate a small PacBio run, polish it, and count the errors before and after."""
    from gatejax.evaluation.concordance import count_errors
    from gatejax.pacbio.drafts import sequences_by_molecule
    from gatejax.pacbio.records import molecule_name
    from gatejax.pacbio.simulation.run import Run, write_run

    keep_compiled_networks()
    run = Run(molecules=20, length=5000, passes=8)
    print(f"Simulating {run.molecules} molecules of {run.length:,} bases and {run.passes} passes.", file=sys.stderr)
    print("The first run after installing also compiles, for about a minute.", file=sys.stderr)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_run(run, folder)
        truth, stages = (
            sequences_by_molecule(folder / "truth.fasta"),
            {"Drafts": sequences_by_molecule(folder / "ccs.bam")},
        )
        for title, evidence_only in [("Evidence alone", True), ("Polished", False)]:
            reads = gatejax.iter_polished(
                folder / "subreads_to_ccs.bam", folder / "ccs.bam", min_quality=0, evidence_only=evidence_only
            )
            stages[title] = {molecule_name(read.name): read.sequence for read in reads}
    print(f"Errors in {sum(map(len, truth.values())):,} simulated bases")
    for title, sequences in stages.items():
        print(f"  {title:<16}{sum(count_errors(sequences[molecule], truth[molecule]) for molecule in truth):>6}")
