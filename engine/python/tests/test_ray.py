"""`heddle.ray`, on a real cluster of two nodes on loopback."""

import heddle
import pytest

BROKEN = "define void @f( {"


def module(number):
    return f"""declare float @__nv_expf(float)
define ptx_kernel void @k{number}(ptr %p, float %x) {{
  %sum = fadd float %x, {number}.0
  %y = call float @__nv_expf(float %sum)
  store float %y, ptr %p
  ret void
}}"""


@pytest.fixture(scope="module")
def compile_on_cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Without cluster mode Ray takes the loopback address, and does not look for a route to the outside.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        import ray
        from ray.cluster_utils import Cluster

        # Even with the dashboard and the statistics off, this server asks the clouds' metadata services who they are.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "resources": {"TPU": 0}}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"no_monitor": True})
        try:
            cluster.add_node(**node)
            ray.init(cluster.address, _node_ip_address="127.0.0.1")
            yield heddle.ray.compile_many
        finally:
            ray.shutdown()
            cluster.shutdown()


def script(path, text):
    path.write_text(f'#!/bin/sh\n{text}\nexec {heddle.find("ptxas")} "$@"')
    path.chmod(0o755)
    return path


def test_the_bytes_are_a_local_runs_though_a_worker_is_killed(compile_on_cluster, tmp_path):
    # Each run notes its worker's parent, which is the node. One run in the middle kills its worker.
    ptxas = script(
        tmp_path / "ptxas",
        f"""cut -d' ' -f4 /proc/$PPID/stat >> {tmp_path}/nodes
        [ $(wc -l < {tmp_path}/nodes) -gt 30 ] && mkdir {tmp_path}/killed 2>/dev/null && kill -9 $PPID && exit 1""",
    )
    inputs, archs, seen = [module(number) for number in range(30)], ["sm_80", "sm_90a"], []
    inputs[3] = tmp_path / "file.ll"
    inputs[3].write_text(module(3))

    def progress(index, arch, _):
        seen.append((index, arch))

    results = compile_on_cluster(inputs, archs, emit="cubin", ptxas=ptxas, progress=progress)
    assert results == {arch: heddle.compile_many(inputs, arch=arch, emit="cubin") for arch in archs}
    assert sorted(seen) == [(index, arch) for index in range(30) for arch in archs]
    # The first line is of the caller's asking for the version.
    assert (tmp_path / "killed").exists() and len(set((tmp_path / "nodes").read_text().split()[1:])) == 2


def test_errors_are_those_of_a_local_run(compile_on_cluster, tmp_path):
    inputs = [module(0)] * 20 + [BROKEN, tmp_path / "absent.ll"]
    there = compile_on_cluster(inputs, ["sm_80"], return_errors=True)["sm_80"]
    here = heddle.compile_many(inputs, arch="sm_80", return_errors=True)
    assert [(str(error), error.kind) for error in there[20:]] == [(str(error), error.kind) for error in here[20:]]
    with pytest.raises(heddle.CompileError, match="<input 20>"):
        compile_on_cluster(inputs, ["sm_80"])
    with pytest.raises(heddle.CompileError, match="sm_91"):
        compile_on_cluster(inputs, ["sm_91"])


def test_a_node_with_other_tools_is_refused(compile_on_cluster, tmp_path, monkeypatch):
    ptxas = script(tmp_path / "ptxas", '[ "$1" = --version ] && echo "release $PPID" && exit')
    with pytest.raises(heddle.Error, match="ptxas differs"):
        compile_on_cluster([module(0)], ["sm_80"], emit="cubin", ptxas=ptxas)
    monkeypatch.setattr(heddle.ray, "identity", lambda: "another build")
    with pytest.raises(heddle.Error, match="same wheel"):
        compile_on_cluster([module(0)], ["sm_80"])
