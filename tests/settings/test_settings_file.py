import re

import pytest

from monitor.errors import InputError
from monitor.service.kafka.clients import Clients
from monitor.settings.daemon import LimitSettings, LogSettings, load_settings
from monitor.settings.http import HttpSettings
from monitor.settings.kafka import KafkaSettings
from monitor.settings.models import ModelSettings
from tests.support.programs import ROOT

SASL = '[kafka]\nsecurity_protocol = "SASL_SSL"\nsasl_username = "u"\n'


@pytest.fixture
def load(tmp_path):
    def load(text: str, encoding: str = "utf-8"):
        (tmp_path / "monitor.toml").write_text(text, encoding)
        return load_settings(tmp_path / "monitor.toml")

    return load


def test_variables_override_single_keys(load, monkeypatch):
    monkeypatch.setenv("MONITOR_KAFKA__BOOTSTRAP_SERVERS", "a:1, b:2")
    monkeypatch.setenv("MONITOR_KAFKA__SASL_PASSWORD", "12345")
    settings = load(SASL + 'bootstrap_servers = "c:3"\ngroup = "g"')
    assert (settings.kafka.bootstrap_servers, settings.kafka.group) == ("a:1,b:2", "g")
    assert settings.kafka.sasl_password.get_secret_value() == "12345"
    assert "12345" not in repr(settings)
    assert settings.http.host == "127.0.0.1"


def test_paths_are_relative_to_the_file_as_notepad_saves_it(load, tmp_path):
    text = SASL + 'sasl_password_file = "secret"\n[[models]]\nfile = "m/te.model"\n'
    settings = load(text.replace("\n", "\r\n"), "utf-8-sig")
    assert settings.models[0].file == tmp_path / "m" / "te.model"
    (tmp_path / "secret").write_bytes(b" pass word\r\n")
    assert Clients(settings.kafka).security["sasl_plain_password"] == " pass word"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[kafka]\ngrop = 1", "kafka.grop is not a setting"),
        ("[kafak]", "kafak is not a section"),
        ("[kafka", "not valid TOML"),
        ("[http]\nport = 70000", "http.port"),
        ('[models]\nfile = "a"', "start each with [[models]]"),
        ('[[models]]\nfile = "a"\nunits = "te-*"', "models[1].units is a list"),
        ('[[models]]\nunits = ["a"]', "models[1].file"),
        ('[kafka]\nbootstrap_servers = "http://a:1"', "host:port"),
        ('[kafka]\nalarms_topic = "plant.samples"', "two jobs"),
        ('[kafka]\nsamples_topic = "a b"', "letters, digits"),
        ('[kafka]\nsasl_username = "u"\nsasl_password = "hunter2"', "SASL credentials need"),
        ('[kafka]\nssl_ca_file = "ca.pem"', "certificates need"),
        ('[kafka]\nsasl_pasword = "hunter2"', "not a setting"),
        (SASL, "one password"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load(text)
    assert "monitor.toml" in str(caught.value) and "hunter2" not in str(caught.value)


def test_a_misspelt_variable_is_an_error(load, monkeypatch):
    monkeypatch.setenv("MONITOR_KAFKA__GROP", "g")
    with pytest.raises(InputError, match=r"kafka\.grop"):
        load("")


@pytest.mark.parametrize("key", ["sasl_password_file", "ssl_ca_file", "ssl_cert_file"])
def test_a_missing_secret_or_certificate_is_named(load, key):
    password = "" if "password" in key else 'sasl_password = "p"\n'
    with pytest.raises(InputError, match=f"{key} .*gone"):
        Clients(load(f'{SASL}{password}{key} = "gone"').kafka)


@pytest.mark.parametrize("name", ["monitor.toml", "secure.toml"])
def test_the_examples_are_valid(name):
    assert load_settings(ROOT / "config" / name).models


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs" / "settings.md").read_text()
    sections = (KafkaSettings, HttpSettings, ModelSettings, LimitSettings, LogSettings)
    assert not [key for part in sections for key in part.model_fields if f"`{key}`" not in manual]
