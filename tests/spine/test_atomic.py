"""Whatever happens to a run, the warehouse is whole, and the next run finishes."""

import errno
import subprocess
from pathlib import Path

import duckdb
import pytest

from cogspan.store.folder import Results
from cogspan.tables.registry import TABLES
from tests.spine.crashes import kill_runs
from tests.spine.small_study import visits_of
from tests.support import COMMAND, Published, cogspan

VISITS = "SELECT count(*) FROM visits JOIN features_mri USING (cohort, participant_id, visit_id)"


def test_killed_runs(study):
    assert sum(kill_runs(study, kills=3)) == 3


def test_a_disk_that_fills_at_any_write(study, monkeypatch):
    published, write, allowed = study.run(), Path.write_bytes, 0
    study.deliver("away", "second", visits_of("away", [50]))

    def write_until_full(path, content):
        nonlocal left
        if (left := left - 1) < 0:
            write(path, bytes(content)[:10])
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    while True:
        left = allowed = allowed + 2
        try:
            study.run().assert_all_done()
            break
        except OSError:
            assert published.query(VISITS).item() == published.query("SELECT count(*) FROM age_gaps").item()
    assert allowed > 6 and published.query(VISITS).item() == 151


def test_two_runs_at_once_take_turns(study):
    command = [*COMMAND, "run", study.folder, "--results", study.results]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = [run.communicate(timeout=300)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sum("nothing was computed" in output for output in outputs) == 1


@pytest.mark.parametrize("read_only", [True, False])
def test_an_analyst_who_holds_the_warehouse_open_keeps_the_old_one_and_blocks_nothing(study, read_only):
    study.run()
    warehouse = Results(study.results).warehouse
    assert not warehouse.stat().st_mode & 0o222
    warehouse.chmod(0o644)
    held = duckdb.connect(warehouse, read_only=read_only)
    if not read_only:
        held.execute("CREATE TABLE mine AS SELECT 1")  # Leaves a write-ahead log beside the file.
    study.deliver("away", "second", visits_of("away", [50]))
    assert cogspan("run", study.folder, "--results", study.results).returncode == 0
    assert held.sql(VISITS).fetchall() == [(150,)]
    held.close()
    assert Published(study.results).query(VISITS).item() == 151


def test_a_moved_folder_works_after_one_run_and_a_lone_file_keeps_its_tables(study, tmp_path):
    study.run()
    moved = study.results.rename(tmp_path / "it's [moved] *")
    assert Published(moved).query("SELECT count(*) FROM age_gaps").item() == 150
    published = study.run(moved)
    assert (published.journal.computed, published.query(VISITS).item()) == ([], 150)


def test_every_table_is_there_typed_and_described_in_a_format_that_old_clients_open(study):
    published = study.run()
    for name, table in TABLES.items():
        assert list(published.query(f"FROM {name} LIMIT 0").schema.items())[: len(table.columns)] == list(
            table.schema.items()
        )
    assert published.query("FROM duckdb_tables() WHERE comment IS NULL").is_empty()
    assert (
        published.query("SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = 'warehouse'")
        .item()
        .startswith("v1.0")
    )
