"""SIGHUP: validate, then swap."""

import shutil
import signal

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.demo import plant
from monitor.engine.fitted import Fitted
from monitor.formats.model_file import save_model
from tests.support.kafka import free_port, wait_for
from tests.support.plant import history, write_csv
from tests.support.traffic import assert_same, campaign, keyed, scored


def hang_up(daemon, outcome: str) -> None:
    before = daemon.log.read_text().count(outcome)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log.read_text().count(outcome) > before, outcome)


def test_bad_files_are_refused_and_a_reload_changes_no_event(site, traffic, tmp_path):
    models = {units: shutil.copy(file, tmp_path) for units, file in traffic.models.items()}
    good = site.configure(models, partitions=2).read_text()
    daemon = site.start().wait_ready()
    parts = iter(traffic.parts(5))
    elsewhere = good.replace(site.broker.address, f"127.0.0.1:{free_port()}")
    for bad in (good + "typo = 1", elsewhere, good.replace("cstr.model", "monitor.toml")):
        site.config.write_text(bad)
        site.broker.send(site.samples, next(parts))
        hang_up(daemon, "reload refused")
        assert daemon.metric("monitor_reload_ok") == 0
        site.drain()

    site.config.write_text(good)
    for part in parts:
        site.broker.send(site.samples, part)
        hang_up(daemon, "reloaded")
    site.drain()
    assert daemon.metric("monitor_reload_ok") == 1
    assert daemon.metric("monitor_samples_total") == len(traffic.records)
    traffic.assert_published(site)


def test_a_new_model_rescores_running_batches_and_a_removed_one_clears(site, traffic, tmp_path):
    model = tmp_path / "reactor.model"
    shutil.copy(traffic.models["reactor-*"], model)
    site.configure(traffic.models | {"reactor-*": model})
    batches = campaign("reactor-1", 1, count=2)
    records = keyed(batches)
    site.broker.send(site.samples, records[:50])
    site.broker.send(site.samples, keyed(plant.continuous(60, fault="fouling", onset=20, seed=1)))
    daemon = site.start()
    site.drain()
    assert daemon.metric("monitor_alarm_active", unit="cstr-1") >= 1

    good = history(plant.batches(25, seed=7))
    save_model(Fitted.of(fit_batch(good, BatchOptions()), good), model)
    site.configure({"reactor-*": model}, partitions=0)
    hang_up(daemon, "reloaded")
    site.broker.send(site.samples, records[50:])
    site.drain()

    _, summaries = scored(model, [write_csv(batches, tmp_path / "reactor.csv")], tmp_path)
    assert_same(site.broker.messages(f"{site.alarms}.batches"), summaries)
    states = [a["state"] for a in site.broker.messages(site.alarms) if a["unit"] == "cstr-1"]
    assert states.count("raised") == states.count("cleared") > 0
    assert daemon.units() == {"reactor-1"}
