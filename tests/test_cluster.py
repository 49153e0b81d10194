"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import rioxarray
from distributed import Client, LocalCluster
from scenes import UTM, counts, read, write_envi, write_tiff
from seasons import files

import clearcube
from clearcube.engine import cluster as clusters
from clearcube.errors import ClusterError
from clearcube.io import staging


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as started:
        yield started


@pytest.fixture
def scene(tmp_path, monkeypatch):
    """By a relative path, which means nothing to a worker."""
    monkeypatch.chdir(tmp_path)
    return write_envi(tmp_path / "in.img", np.tile(counts(6, 300, 64), (1, 10, 1))).name


def tasks_done(client):
    return sorted(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_workers_share_the_tiles_and_give_the_local_result(run, cluster, scene):
    with Client(cluster, set_as_default=False) as client:
        before = tasks_done(client)
        assert run("denoise", scene, "far.tif", "--scheduler", cluster.scheduler_address)[0] == 0
        assert min(np.subtract(tasks_done(client), before)) > 2
    np.testing.assert_array_equal(read("far.tif"), read(clearcube.denoise(scene, "near.tif")))


def test_an_active_client_runs_every_job(cluster, tmp_path):
    fine, coarse = files(tmp_path)
    path = write_tiff(tmp_path / "in.tif", counts(3, 330, 20), **UTM)

    def results(name):
        fused = clearcube.fuse(fine, coarse, tmp_path / name)
        sharp = clearcube.sharpen(read(path)[:, ::2, ::2], guide=read(path).mean(axis=0))
        lazy = clearcube.denoise(rioxarray.open_rasterio(path, chunks=100))
        return [*map(read, fused.values()), clearcube.upscale(read(path), scale=2), sharp, lazy.values]

    near = results("near")
    with Client(cluster) as client:
        before = sum(tasks_done(client))
        clearcube.upscale(read(path), scale=2, method="bicubic")
        assert sum(tasks_done(client)) > before
        for ours, theirs in zip(near, results("far"), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_a_workers_error_reaches_the_user_as_one_line(refused, cluster, tmp_path):
    path = write_tiff(tmp_path / "cut.tif", np.tile(counts(3, 300, 300), (1, 9, 1)), tiled=True)
    with path.open("r+b") as stream:
        stream.truncate(path.stat().st_size - 500_000)
    arguments = "--scale", 2, "--method", "bicubic", "--nodata", 0, "--scheduler", cluster.scheduler_address
    refused("upscale", path, tmp_path / "out.tif", *arguments, saying=[path, "truncated"])


def test_the_result_is_the_same_when_a_worker_is_killed_half_way(cluster, scene):
    with Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill(done, total):
            if 3 * done > total and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        clearcube.denoise(scene, "far.tif", progress=kill)
    assert not victims
    np.testing.assert_array_equal(read("far.tif"), read(clearcube.denoise(scene, "near.tif")))


def test_a_scheduler_that_does_not_answer_is_refused(refused, scene, monkeypatch):
    monkeypatch.setattr(clusters, "_PATIENCE", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        refused("denoise", scene, "out.tif", "--scheduler", address, saying=[address, "no Dask scheduler"])


def test_a_report_of_a_method_that_needs_no_survey_runs_on_a_cluster(run, cluster, tmp_path):
    fine, coarse = files(tmp_path)
    options = "--method", "linear", "--scheduler", cluster.scheduler_address, "--report", tmp_path / "page.html"
    assert run("fuse", "--fine", fine, "--coarse", coarse, "--out", tmp_path / "out", *options)[0] == 0
    assert (tmp_path / "page.html").exists()


@pytest.mark.parametrize(("victim", "words"), [("worker", "lost all its workers"), ("scheduler", "dropped the run")])
def test_a_lost_cluster_gets_one_line_and_the_run_goes_on_without_it(scene, monkeypatch, caplog, victim, words):
    monkeypatch.setattr(staging, "_CHECKPOINT_SECONDS", 0)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    commands = {"scheduler": ["--port", str(port)], "worker": [address, "--no-nanny", "--nthreads", "1"]}
    processes = {
        role: subprocess.Popen([sys.executable, "-m", "dask", role, *words, *local], stderr=subprocess.DEVNULL)
        for role, words in commands.items()
    }

    def kill(done, total):
        monkeypatch.setattr(clusters, "_PATIENCE", 1)
        processes[victim].kill()

    options = {"scale": 2, "method": "bicubic"}
    try:
        with pytest.raises(ClusterError, match=words):
            clearcube.upscale(scene, "far.tif", scheduler=address, progress=kill, **options)
    finally:
        for process in processes.values():
            process.kill()
            process.wait()
    far, near = (read(clearcube.upscale(scene, name, **options)) for name in ("far.tif", "near.tif"))
    np.testing.assert_array_equal(far, near)
    assert "going on from" in caplog.text
