import os
import sys
import uuid
from pathlib import Path
from typing import Annotated

import typer

from cogspan.orchestration.cli.options import ResultsFolder, StudyFolder, console, error_console, results_folder


def command(
    study: StudyFolder = Path(),
    results: ResultsFolder = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on this machine only.")] = 3000,
) -> None:
    """Open the Dagster UI, and keep the warehouse current as files arrive. Stop it with Ctrl-C."""
    from cogspan.assets.partitions import sync_cohorts
    from cogspan.orchestration.build import build_definitions
    from cogspan.orchestration.instance import open_instance
    from cogspan.orchestration.processes import require_free_port, run_process_group
    from cogspan.store.folder import Results
    from cogspan.study.load import load_study

    loaded, store = load_study(study), Results(results_folder(study, results))
    build_definitions(loaded, store.folder)  # A bad cron time is then told here, and not in a daemon's log.
    require_free_port(port)
    with store.locked(error_console.print), open_instance(store) as instance:
        sync_cohorts(instance, loaded)
    environment = os.environ | {
        "DAGSTER_HOME": str(store.dagster_home),
        "COGSPAN_STUDY": str(loaded.file),
        "COGSPAN_RESULTS": str(store.folder),
        "COGSPAN_STARTED": uuid.uuid4().hex,
        "PYTHONWARNINGS": "ignore",
    }
    dagster = [sys.executable, "-m", "dagster", "dev", "--module-name", "cogspan.orchestration.definitions"]
    options = ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    console.print(f"The UI will be at http://127.0.0.1:{port} in a few seconds. Ctrl-C stops it.")
    raise typer.Exit(run_process_group([*dagster, *options], environment, store.dagster_home))
