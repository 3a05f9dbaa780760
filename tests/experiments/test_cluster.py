"""Ray on two nodes of this machine. Nothing here may reach beyond 127.0.0.1."""

import secrets
import socket
import sys
from tempfile import TemporaryDirectory

import pytest

import foretick
from foretick import progress
from foretick.errors import SettingsError
from tests.experiments.small import TINY, results_of
from tests.helpers import QUICK, quick_bars

LOOPBACK = "127.0.0.1"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="one node only")]


def no_server(node, **_):
    node._webui_url = ""


@pytest.fixture(scope="module")
def ray():
    with pytest.MonkeyPatch.context() as patch:
        # Otherwise a node finds its own address by asking for the route to a public DNS server.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        module = pytest.importorskip("ray")
        assert not module._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early"
        # Even with the dashboard and usage statistics off, this server asks the clouds' metadata
        # addresses where it runs.
        patch.setattr(module._private.node.Node, "start_api_server", no_server)
        yield module


@pytest.fixture
def cluster(ray, monkeypatch):
    from ray.cluster_utils import Cluster

    # Ray's sockets need a shorter path than pytest's.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        monkeypatch.setenv("RAY_TMPDIR", scratch)
        nodes = Cluster()
        try:
            nodes.add_node(node_ip_address=LOOPBACK, include_dashboard=False)
            nodes.add_node(node_ip_address=LOOPBACK)
            assert nodes.address.startswith(f"{LOOPBACK}:")
            yield nodes
        finally:
            nodes.shutdown()


class Saboteur(progress.Display):
    """Takes the second node away as soon as one fold has come back."""

    def __init__(self, cluster):
        self.cluster = cluster

    def say(self, text):
        if text.startswith("Trained") and self.cluster.worker_nodes:
            (node,) = self.cluster.worker_nodes
            self.cluster.remove_node(node, allow_graceful=False)


def test_a_cluster_that_loses_a_node_gives_the_results_of_one_process(cluster, tmp_path):
    flags = {"bars": quick_bars(), "folds": 4, **QUICK}
    foretick.walk_forward(out=tmp_path / "alone", **flags)
    with progress.shown_on(Saboteur(cluster)):
        foretick.walk_forward(out=tmp_path / "spread", ray=cluster.address, **flags)
    assert not cluster.worker_nodes
    assert results_of(tmp_path / "spread") == results_of(tmp_path / "alone")


def test_a_sweep_on_a_cluster_gives_the_results_of_one_process(cluster, tmp_path):
    flags = {"bars": quick_bars(), "trials": 2, "space": {"policy.stop": "1..4"}, **TINY}
    foretick.sweep(out=tmp_path / "alone", **flags)
    foretick.sweep(out=tmp_path / "spread", ray=cluster.address, **flags)
    assert results_of(tmp_path / "spread") == results_of(tmp_path / "alone")


def test_an_address_without_a_cluster_is_refused(ray, tmp_path):
    with socket.socket() as ours:
        # Bound but not listening: the port is ours, and refuses.
        ours.bind((LOOPBACK, 0))
        for address in (f"{LOOPBACK}:{ours.getsockname()[1]}", "no-port"):
            with pytest.raises(SettingsError, match="Cannot join a Ray cluster"):
                foretick.walk_forward(quick_bars(), out=tmp_path / "out", ray=address, **TINY)
    assert not (tmp_path / "out").exists()
