from monitor.cli.main import main
from tests.support.kafka import free_port


def test_a_missing_topic_is_named_and_not_made(site, continuous_model_file, capsys):
    config = site.configure({"*": continuous_model_file}, partitions=0)
    assert main(["check", "--config", str(config)]) == 1
    assert f"the topic {site.samples} does not exist" in capsys.readouterr().out
    assert not [name for name in site.broker.topics() if site.group in name]


def test_every_problem_is_listed(site, continuous_model_file, tmp_path, capsys):
    models = {"a-*": tmp_path / "gone.model", "b-*": continuous_model_file}
    config = site.configure(models, partitions=0, bootstrap_servers=f"127.0.0.1:{free_port()}")
    assert main(["check", "--config", str(config)]) == 2
    said = capsys.readouterr().out
    assert "gone.model" in said and "cannot reach Kafka" in said and "every 1 min, for b-*" in said


def test_checking_does_not_disturb_a_running_worker(site, traffic, capsys):
    config = site.configure(traffic.models)
    daemon = site.start().wait_ready()
    assert main(["check", "--config", str(config)]) == 0
    assert "PROBLEM" not in capsys.readouterr().out
    site.broker.send(site.samples, traffic.records[:100])
    site.drain()
    assert daemon.metric("monitor_commit_failures_total") == 0
    assert daemon.log.read_text().count('"assigned"') == 1


def test_messages_that_no_model_would_take_are_a_problem(site, traffic, capsys):
    config = site.configure({"column-*": traffic.models["cstr-*"]})
    site.broker.send(site.samples, traffic.records[:10])
    assert main(["check", "--config", str(config)]) == 1
    assert "10 of the latest 10 would be rejected (unknown_unit" in capsys.readouterr().out
    site.configure(traffic.models, partitions=0)
    assert main(["check", "--config", str(config)]) == 0
    assert "the latest 10 are understood" in capsys.readouterr().out
