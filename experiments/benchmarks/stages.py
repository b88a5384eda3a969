"""Tells which stage of `gatejax polish` a stack that py-spy sampled belongs to, by the functions that it holds."""

import inspect
import re
from collections.abc import Callable

from gatejax.consensus.align.subreads import align_all, end_to_end
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.model import from_frozen
from gatejax.consensus.call.qualities import calibrate, read_quality, with_ambiguity
from gatejax.consensus.call.stitch import restore_draft, stitch
from gatejax.consensus.call.windows import cut_windows, place_windows, space_molecule
from gatejax.consensus.draft.refining import gather_evidence
from gatejax.consensus.hmm.evidence import converge, refit
from gatejax.pacbio.bam.records import pass_of, subread_of
from gatejax.pacbio.drafting import Drafter
from gatejax.pacbio.inputs import Inputs, open_inputs
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.polishing import polish

SPY_OPTIONS = ("--format", "raw", "--function", "--full-filenames")  # These give the frames that `frame_of` does.
READING, WRITING, OTHER = "Reading the BAM files", "The journal and the output", "Other"
# A stack belongs to the first stage of which it holds a function.
STAGES: dict[str, list[Callable[..., object]]] = {
    "Aligning": [align_all, end_to_end],
    "The rest of drafting": [Drafter.__call__, Drafter.split],
    "The evidence: fitting": [refit],
    "The evidence: scoring edits": [gather_evidence, converge],
    "Windows": [space_molecule, place_windows, cut_windows],
    "Stitching and qualities": [stitch, restore_draft, calibrate, with_ambiguity, read_quality],
    "The network": [Caller.__call__],
    "Decoding records": [subread_of, pass_of],
    READING: [open_inputs, Inputs.tasks],
    OTHER: [Polisher.__call__],
    WRITING: [polish],  # All else that the main thread does.
}
# Libraries that import or compile, and threads that have nothing to do. An empty stack is Python starting or exiting.
_START_UP = re.compile(
    r"importlib|numba/core/(caching|compiler|base)|compile \([^;]*numba/|jax/_src/(compiler|interpreters)"
)
_WAITING = re.compile(r"(wait \([^;]*threading|_worker \([^;]*concurrent)[^;]*$")


def frame_of(function: Callable[..., object]) -> str:
    """Returns the text by which py-spy 0.4 names a function in a stack."""
    code = inspect.unwrap(function).__code__
    return f"{code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"


def stage_of(stack: str) -> str | None:
    """Returns the stage of a stack of frames joined by semicolons, or None for start-up, compiling and waiting."""
    frames = set(stack.split(";"))
    if not stack or _START_UP.search(stack) or _WAITING.search(stack) or frame_of(from_frozen) in frames:
        return None
    return next((name for name, functions in STAGES.items() if frames & set(map(frame_of, functions))), OTHER)
