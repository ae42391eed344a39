import pytest

from treadle.config import add_to_setting, load_config
from treadle.config.hosts import server_url
from treadle.errors import TreadleError

TEXT = '# Réglages\nmodel = "café:7b"\napprove = "edits"\nnum_ctx = 8192\n\n[keys]\nmodels = "f2"\n'
FORMS = {
    "clean": TEXT.encode(),
    "bom and crlf": b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "blank lines": TEXT.replace("\n", "  \n\n").encode(),
    "letter case": TEXT.replace("approve", "Approve").replace("edits", "EDITS").replace("num_ctx", "Num-Ctx").encode(),
    "quoted number": TEXT.replace("8192", '"8192"').encode(),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_the_file_reads_the_same_however_it_was_saved(home, data):
    (home / "config.toml").write_bytes(data)
    config = load_config()
    assert (config.model, config.approve, config.num_ctx, config.keys) == ("café:7b", "edits", 8192, {"models": "f2"})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"model = qwen", "line 1"),
        (b'modle = "x"', "unknown setting 'modle'"),
        (b'approve = "yes"', "none, reads, edits, sandboxed, all"),
        (b"num_ctx = 5", "num_ctx"),
        (b'allow_commands = "ls, pwd"', r'like allow_commands = \["one", "two"\]'),
        (b"\nmodel = qwen3:8b\nwarm = true", 'in quotes: model = "'),
        ("model = “a”".encode(), "straight quotes around the value of model"),
        (b"warm = true\rbell = true\r", "CR alone"),
        (b"```toml\nwarm = true\n```", "Remove the lines with"),
        (b"warm = True", "warm in lower case"),
        (b"allow_commands = [ls]", "each item in quotes"),
        (b'{"mcpServers": {}}', "That is JSON"),
        (b'num_ctx = "big"', "num_ctx takes a whole number of 1024 or more"),
        (b'warm = "hot"', "warm takes true or false"),
        (b"[keys]\nsend = 1", "keys.send takes one text"),
        (b'encoding = "klingon"', "unknown encoding"),
        (b'model = "a"\nMODEL = "b"', "twice"),
        (b'\nmodel = "caf\xe9"', "line 2, is not UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(home, data, cause):
    (home / "config.toml").write_bytes(data)
    with pytest.raises(TreadleError, match=cause) as raised:
        load_config()
    assert "config.toml" in str(raised.value)


def test_flags_beat_the_environment_which_beats_the_file(home, monkeypatch):
    (home / "config.toml").write_text('host = "file"')
    assert load_config().url == "http://file:11434"
    monkeypatch.setenv("OLLAMA_HOST", "environment")
    assert load_config({"host": None}).url == "http://environment:11434"
    assert load_config({"host": "flag"}).url == "http://flag:11434"


def test_saving_a_setting_keeps_the_rest_of_the_file(home):
    (home / "config.toml").write_bytes(FORMS["bom and crlf"])
    add_to_setting(load_config().folders, "allow_commands", "git status")
    assert (load_config().allow_commands, load_config().keys) == (("git status",), {"models": "f2"})
    assert "# Réglages" in (home / "config.toml").read_text()


@pytest.mark.parametrize(
    ("spelling", "url"),
    [
        ("11500", "http://127.0.0.1:11500"),
        (":11500", "http://127.0.0.1:11500"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("::1", "http://[::1]:11434"),
        (" HTTP://LocalHost/ ", "http://localhost:11434"),
        ("box:80/v1/", "http://box:80"),
        ("https://box/ollama", "https://box/ollama"),
    ],
)
def test_hosts_are_read_as_people_spell_them(spelling, url):
    assert server_url(spelling) == url


@pytest.mark.parametrize(
    "spelling", ["htp://box", "box:port", "box:99999", "two words", "http://", "[::1", "a..b", "http:/box"]
)
def test_a_bad_host_gets_an_example(spelling):
    with pytest.raises(TreadleError, match="Write it like"):
        server_url(spelling)


def test_values_are_read_as_people_type_them(home):
    text = 'allow_commands = "ls"\nnum_ctx = "32k"\nwarm = "off"\n[keys]\nsend = ["ctrl+s", "enter"]'
    (home / "config.toml").write_text(text)
    config = load_config()
    assert (config.allow_commands, config.num_ctx, config.warm) == (("ls",), 32768, False)
    assert config.keys == {"send": "ctrl+s,enter"}
    add_to_setting(config.folders, "allow_commands", "pwd")
    assert load_config().allow_commands == ("ls", "pwd")
