"""`cogspan ui` with Dagster's real daemon, in a real browser."""

import json
import signal
import socket
import time
import urllib.request
from contextlib import suppress

import dagster as dg
import psutil
import pytest

from cogspan.errors import InputError
from cogspan.orchestration.build import build_definitions
from cogspan.pipeline.stages import STAGES, lineage_of
from cogspan.study.load import load_study
from tests.spine.small_study import visits_of
from tests.support import COMMAND, Published


def _eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(InputError, OSError):
            if answer := condition():
                return answer
        time.sleep(0.5)
    pytest.fail("it never happened")


class Ui:
    def __init__(self, study):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.process = psutil.Popen([*COMMAND, "ui", study.folder, "--results", study.results, "--port", str(port)])

    def ask(self, query):
        body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(f"{self.url}/graphql", body, headers)) as response:
            return json.load(response)["data"]

    def run_statuses(self):
        return [
            run["status"]
            for run in self.ask("{runsOrError {... on Runs {results {status}}}}")["runsOrError"]["results"]
        ]

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(30)


@pytest.fixture
def start_ui():
    started = []
    yield lambda study: started.append(Ui(study)) or started[-1]
    for ui in started:
        ui.stop()


def test_one_launch_fills_every_cohort_then_a_dropped_file_flows_in_and_ctrl_c_leaves_nothing(study, start_ui, page):
    study.settings["refresh"]["watch"] = False
    study.save()
    ui, published = start_ui(study), Published(study.results)
    _eventually(lambda: ui.ask("{assetNodes {id}}")["assetNodes"])

    page.goto(f"{ui.url}/locations/cogspan.orchestration.definitions/jobs/refresh")
    for tier in ("visits", "gaps", "reserve"):
        page.get_by_text(tier, exact=True).first.wait_for(timeout=60_000, state="attached")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="Launch backfill").click()
    _eventually(lambda: ui.run_statuses() == ["SUCCESS"])
    published.assert_all_done()
    assert published.query("SELECT count(gap) FROM visit_scores").item() == 150

    study.settings["refresh"]["watch"] = True
    study.deliver("away", "second", visits_of("away", [77]))
    study.add_cohort("fourth", 25)
    _eventually(lambda: published.query("SELECT count(gap) FROM visit_scores").item() == 176)
    _eventually(lambda: ui.run_statuses() == ["SUCCESS", "SUCCESS"])

    family = ui.process.children(recursive=True)
    listening = [c.laddr.ip for p in family if p.is_running() for c in p.net_connections() if c.status == "LISTEN"]
    assert listening and all(address.endswith("127.0.0.1") or address == "::1" for address in listening)
    ui.stop()
    assert len(family) > 2 and [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []


def _plain(definitions):
    return {name: definitions.resources[name] for name in ("study", "warehouse")}


class _Sensor:
    """The sensor, ticked by hand on a clock that the test moves."""

    def __init__(self, study, instance, monkeypatch):
        self.definitions = build_definitions(load_study(study.folder), study.results)
        self.instance, self.cursor, self.now = instance, None, 0
        monkeypatch.setattr("cogspan.orchestration.triggers.time", self)

    def time(self):
        return self.now

    def tick(self, after=5):
        self.now += after
        context = dg.build_sensor_context(
            self.instance, cursor=self.cursor, definitions=self.definitions, resources=_plain(self.definitions)
        )
        result = self.definitions.resolve_sensor_def("deliveries").evaluate_tick(context)
        self.cursor = result.cursor
        return len(result.run_requests)


def test_the_sensor_waits_for_quiet_launches_once_and_misses_nothing(study, monkeypatch):
    study.settings["refresh"]["settle_seconds"] = 8
    study.save()
    with dg.DagsterInstance.ephemeral() as instance:
        sensor = _Sensor(study, instance, monkeypatch)
        monkeypatch.setattr("cogspan.store.checksums.file_checksum", None)  # A tick must read no data.
        assert [sensor.tick() for _ in range(5)] == [0, 0, 1, 0, 0]

        for size in range(1, 4):  # A copy under way, of a file that will turn out broken.
            study.file("away", "second").write_text("x" * size)
            assert sensor.tick() == 0
        assert [sensor.tick() for _ in range(5)] == [0, 1, 0, 0, 0]

        study.file("away", "second").unlink()
        with monkeypatch.context() as during_a_run:
            during_a_run.setattr("cogspan.store.folder.Results.is_locked", lambda self: True)
            assert [sensor.tick() for _ in range(4)] == [0, 0, 0, 0]
        assert sensor.tick() == 1

        (study.folder / "study.yaml").write_text("cohorts: [")
        assert [sensor.tick() for _ in range(3)] == [0, 0, 0]
        study.add_cohort("fourth", 25)
        assert [sensor.tick() for _ in range(3)] == [0, 0, 1]
        assert instance.get_dynamic_partitions("cohorts") == ["home", "away", "third", "fourth"]


def test_the_schedule_follows_the_study_file(study):
    study.settings["refresh"] = {"cron": "30 3 * * 1", "timezone": "Europe/Dublin"}
    study.save()
    definitions = build_definitions(load_study(study.folder), study.results)
    schedule = definitions.resolve_schedule_def("cohort_refresh")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 3 * * 1", "Europe/Dublin")
    with dg.instance_for_test() as instance:
        context = dg.build_schedule_context(
            instance, repository_def=definitions.get_repository_def(), resources=_plain(definitions)
        )
        (request,) = schedule.evaluate_tick(context).run_requests
    assert request.tags["dagster/asset_partition_range_end"] == "third"

    study.settings["refresh"]["cron"] = "every night"
    study.save()
    with pytest.raises(InputError, match="not a cron time"):
        build_definitions(load_study(study.folder), study.results)


def test_the_lineage_reaches_all_that_each_stage_reads(study):
    graph = build_definitions(load_study(study.folder), study.results).resolve_asset_graph()

    def lineage(key):
        return {key.path[-1]}.union(*map(lineage, graph.get(key).parent_keys))

    for stage in STAGES:
        assert lineage(dg.AssetKey(stage.name)) == lineage_of(stage.name)
    assert lineage(dg.AssetKey("report")) == {"report", "warehouse", *(stage.name for stage in STAGES)}
