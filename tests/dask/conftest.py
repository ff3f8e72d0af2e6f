"""A real cluster: two worker processes on the loopback interface."""

import os
from unittest import mock

import pytest


@pytest.fixture(scope="package")
def cluster():
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    # Dask would hold the libraries to one thread itself, which would hide a failure of ours to.
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], 2)
    with (
        mock.patch.dict(os.environ),
        dask.config.set({"distributed.nanny.pre-spawn-environ": limits}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=60)
        yield client
