"""TLS, SASL and ACLs, and what `monitor check` says about them."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiokafka.protocol.admin import CreateAclsRequest

from monitor.cli.main import main
from tests.support.kafka import Broker, Site, free_port, wait_for
from tests.support.programs import require

PASSWORD = "correct-horse-4711"
TOPIC, GROUP, TRANSACTIONAL_ID = 2, 3, 5
READ, WRITE, CREATE = 3, 4, 5
PREFIXED, ALLOW = 4, 3


@dataclass(frozen=True)
class Secured:
    broker: Broker  # its plain listener is the administrator's
    settings: dict

    def grant(self, prefix: str, resource: int, *operations: int) -> None:
        for operation in operations:
            acl = (resource, prefix, PREFIXED, "User:monitor", "*", operation, ALLOW)
            self.broker.admin(lambda admin, acl=acl: admin._send_request(CreateAclsRequest(*acl)))


@pytest.fixture(scope="module")
def secured(kafka_jars, tmp_path_factory):
    openssl = require(shutil.which("openssl"), "openssl", "install it")
    folder = tmp_path_factory.mktemp("secured")
    key, certificate, store = (folder / name for name in ("key.pem", "ca.pem", "broker.pem"))
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -addext subjectAltName=IP:127.0.0.1"
    )
    command = [openssl, *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    store.write_text(key.read_text() + certificate.read_text())
    module = "org.apache.kafka.common.security"
    server = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_monitor="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            f"{module}.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    port = free_port()
    options = [f"--set={name}={value}" for name, value in server.items()]
    user = f"--add-scram=SCRAM-SHA-512=[name=monitor,password={PASSWORD}]"
    (folder / "password").write_text(PASSWORD + "\n")
    with Broker(folder, f"--sasl-ssl-port={port}", user, *options) as broker:
        client = {
            "bootstrap_servers": f"127.0.0.1:{port}",
            "security_protocol": "SASL_SSL",
            "ssl_ca_file": str(certificate),
            "ssl_cert_file": str(certificate),
            "ssl_key_file": str(key),
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_username": "monitor",
            "sasl_password_file": str(folder / "password"),
        }
        yield Secured(broker, client)


@pytest.fixture
def site(secured, tmp_path):
    with Site(secured.broker, tmp_path) as site:
        yield site


def check(config: Path, capsys) -> tuple[int, str]:
    status = main(["check", "--config", str(config)])
    return status, "".join(capsys.readouterr())


def without(settings: dict, *keys: str) -> dict:
    return {key: value for key, value in settings.items() if key not in keys}


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-512", "PLAIN"])
def test_a_run_over_sasl_ssl_with_the_documented_rights(secured, site, traffic, mechanism):
    settings = without(secured.settings, "sasl_password_file") | {"sasl_mechanism": mechanism}
    site.configure(traffic.models, partitions=2, extra='[log]\nlevel = "debug"', **settings)
    secured.grant(site.samples, TOPIC, READ)
    secured.grant(site.alarms, TOPIC, WRITE, CREATE)
    secured.grant(f"{site.group}.{site.samples}.", TOPIC, READ, WRITE, CREATE)
    secured.grant(f"{site.group}.{site.samples}.", TRANSACTIONAL_ID, WRITE)
    secured.grant(site.group, GROUP, READ)
    site.broker.send(site.samples, traffic.records)
    daemon = site.start({"MONITOR_KAFKA__SASL_PASSWORD": PASSWORD})
    site.drain()
    traffic.assert_published(site)
    shown = [daemon.get(path)[1] for path in ("/", "/metrics", "/readyz")]
    assert PASSWORD not in "".join([*shown, daemon.log.read_text()])


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-512", "PLAIN"])
def test_a_wrong_password_is_a_clear_error(secured, site, traffic, mechanism, capsys, monkeypatch):
    settings = without(secured.settings, "sasl_password_file") | {"sasl_mechanism": mechanism}
    site.configure(traffic.models, **settings)
    monkeypatch.setenv("MONITOR_KAFKA__SASL_PASSWORD", "wrong-horse")
    done = site.command("run", env={"MONITOR_HTTP__PORT": "0"})
    assert done.returncode == 2
    status, said = check(site.config, capsys)
    assert status == 1
    for text in (done.stderr, said):
        assert f"refused the {mechanism} login of 'monitor'" in text
        assert "horse" not in text and "Traceback" not in text


def test_check_names_a_wrong_certificate_mechanism_or_protocol(secured, site, traffic, capsys):
    address = {"bootstrap_servers": secured.settings["bootstrap_servers"]}
    for settings, cure in [
        (without(secured.settings, "ssl_ca_file"), "is not trusted"),
        (without(secured.settings, "ssl_cert_file", "ssl_key_file"), "a client certificate"),
        (secured.settings | {"sasl_mechanism": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        (secured.settings | {"bootstrap_servers": site.broker.address}, "a SASL_SSL listener"),
        (address, "a PLAINTEXT listener"),
        (
            address | {"security_protocol": "SSL", "ssl_ca_file": secured.settings["ssl_ca_file"]},
            "a SSL listener",
        ),
    ]:
        status, said = check(site.configure(traffic.models, partitions=0, **settings), capsys)
        assert status == 1 and cure in said


def test_check_names_each_missing_right_and_changes_nothing(secured, site, traffic, capsys):
    site.configure(traffic.models, **secured.settings)
    topics = site.broker.topics()
    status, said = check(site.config, capsys)
    assert status == 1 and f"may not see the topic {site.samples}" in said
    assert "grant it Read on the group" in said and "may not use transactional ids" in said

    secured.grant(site.group, TOPIC, READ, WRITE)
    secured.grant(site.group, GROUP, READ)
    secured.grant(site.group, TRANSACTIONAL_ID, WRITE)
    cure = f"may not create the topic {site.alarms}: grant it Create"
    wait_for(lambda: cure in check(site.config, capsys)[1], "the missing right to be named")
    daemon = site.start()
    wait_for(lambda: cure in daemon.get("/readyz")[1], "the daemon to name it too")
    daemon.stop()

    secured.grant(site.group, TOPIC, CREATE)
    wait_for(lambda: check(site.config, capsys)[0] == 0, "the check to pass")
    assert site.broker.topics() == topics
