"""Joins the other hosts of a run. This must come before anything else uses JAX."""

import os
from importlib.util import find_spec

import jax

from gatejax.errors import GatejaxError

_PARTING_SECONDS = 30  # A host that fails alone waits this long for the others, and then ends them.


def join_cluster(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """Joins the hosts given or, where JAX's TPU library is installed, the pod. Otherwise the run has one host.

    Only a pod looks for a cloud metadata server.
    """
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow a SIGTERM that the loop handles.
    if coordinator is None and hosts is None and host is None:
        if find_spec("libtpu"):
            os.environ.setdefault("NO_GCE_CHECK", "false")
            jax.distributed.initialize(shutdown_timeout_seconds=_PARTING_SECONDS)
        return
    if coordinator is None or hosts is None or host is None or not 0 <= host < hosts:
        raise GatejaxError(
            "give --coordinator, --hosts and --host together, with --host from 0 to one less than --hosts"
        )
    if not coordinator.rpartition(":")[2].isdigit() or ":" not in coordinator:
        raise GatejaxError(f"--coordinator is host 0's ADDRESS:PORT, not {coordinator}")
    # By default the coordinator would listen on every interface.
    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
        shutdown_timeout_seconds=_PARTING_SECONDS,
    )
