"""Local cores, or a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from cogspan.compute import Compute, Progress, local_cores
from cogspan.errors import InputError, Problem
from cogspan.study.settings import Study


class ComputeResource(dg.ConfigurableResource):
    """Where images, folds and permutation blocks are worked on. What is not set here comes from the study file."""

    workers: int | None = None
    dask: str | None = None

    @contextmanager
    def connect(self, study: Study, progress: Progress | None) -> Iterator[Compute]:
        address = self.dask or (None if self.workers else study.compute.dask)
        if address is None:
            yield Compute(self.workers or study.compute.workers or local_cores(), progress=progress)
            return
        try:
            from distributed import Client

            client = Client(address, timeout=10, set_as_default=False)
            client.wait_for_workers(1, timeout=600)
        except ImportError:
            raise InputError(Problem(study.file, "Dask is not installed", "install cogspan's `dask` extra")) from None
        except (OSError, ValueError):
            cause = f"no Dask scheduler with a worker answers at {address}"
            raise InputError(Problem(study.file, cause, "start the cluster, or pass --workers N")) from None
        with client:
            yield Compute(client=client, progress=progress)
