import os
from unittest.mock import Mock, call

import jax
import pytest

from gatejax.errors import GatejaxError
from gatejax.training import cluster


@pytest.fixture
def initialize(monkeypatch):
    monkeypatch.setattr(jax.distributed, "initialize", Mock())
    monkeypatch.delenv("NO_GCE_CHECK")
    return jax.distributed.initialize


@pytest.mark.parametrize("has_tpu_library", [False, True])
def test_only_a_tpu_host_looks_for_a_pod(has_tpu_library, initialize, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: has_tpu_library)
    cluster.join_cluster(None, None, None)
    assert initialize.call_args_list == [call(shutdown_timeout_seconds=30)] * has_tpu_library
    assert os.environ.get("NO_GCE_CHECK") == ("false" if has_tpu_library else None)


def test_named_hosts_detect_nothing_and_listen_on_one_address(initialize):
    cluster.join_cluster("127.0.0.1:1234", 2, 0)
    options = {"cluster_detection_method": "deactivate", "coordinator_bind_address": "127.0.0.1:1234"}
    initialize.assert_called_once_with("127.0.0.1:1234", 2, 0, shutdown_timeout_seconds=30, **options)


@pytest.mark.parametrize("arguments", [("127.0.0.1:1", 2, None), ("127.0.0.1:1", 2, 2), ("127.0.0.1", 2, 0)])
def test_a_partial_description_of_the_hosts_is_refused(arguments, initialize):
    with pytest.raises(GatejaxError, match="--coordinator"):
        cluster.join_cluster(*arguments)
    initialize.assert_not_called()
