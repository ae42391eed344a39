import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tokens import RANDOM, TOKEN
from treadle.errors import Refusal
from treadle.workspace.masking import Masks

PREFIXES = "gh|p_ github|_pat_ gl|pat- s|k- s|k-proj- s|k-ant-api03- s|k_live_ xo|xb- h|f_ np|m_ gs|k_ py|pi-Ag"
TOKENS = [
    *(prefix.replace("|", "") + RANDOM[:48] for prefix in PREFIXES.split()),
    "AK" + "IA" + RANDOM[:16].upper(),
    "AI" + "za" + RANDOM[:35],
    ".".join(["ey" + "J" + RANDOM[:20], "ey" + "J" + RANDOM[:30], RANDOM[:40]]),
]
ENV = """\
DEBUG=true
PORT=3000
NODE_ENV=development
MODEL=gpt-4o-mini-2024-07-18
API_URL=https://api.example.com/v1
TOKEN_TTL=86400
CACHE_KEY=user_sessions
KEY_FILE=./certs/server.pem
API_KEY=your-api-key-here
DB_PASSWORD=postgres
"""


def masks_for(*files):
    masks = Masks()
    for text in files:
        masks.known.learn(text.encode())
    return masks


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
@pytest.mark.parametrize("around", ["{}", 'key="{}",', "https://x:{}@host/a", '"a\\n{}\\n"'])
def test_a_token_is_masked_and_what_is_around_it_stays(token, around):
    mask = Masks().masked(token)
    assert mask.startswith("[secret-") and Masks().masked(around.format(token)) == around.format(mask)


@pytest.mark.parametrize("line", ["{}\n", "+{}\r\n", "{}\\n", "id.txt:2:{}\n", '    "{}\\n"\n'])
def test_a_private_key_is_masked_line_by_line(line):
    rows = ["-----BEGIN " + "PRIVATE KEY-----", RANDOM[:64], RANDOM[3:67], "Ab1==", "-----END " + "PRIVATE KEY-----"]
    text = "".join(map(line.format, rows)) + "done\n"
    masked = Masks().masked(text)
    assert RANDOM[9:20] not in masked and "Ab1" not in masked
    assert (masked.count("\n"), masked.endswith("done\n")) == (text.count("\n"), True)
    assert Masks().restored(masked, text) == text


@pytest.mark.parametrize(
    ("file", "value"),
    [
        ("export API_KEY='{}' # live", "abc123def"),
        ("DB_PASS={}\r\n", "p@ss;w&rd!"),
        ("JWT_SECRET={}", "correct-horse-battery"),
        ('{{"auths":{{"x":{{"authToken":"{}"}}}}}}', "abc123def"),
        ("define('DB_PASSWORD', '{}');", "abc123def"),
        ("machine a login me password {}", "abc123def"),
        ("DATABASE_URL=postgres://me:{}@db/shop", "correct-horse-battery"),
        ("ANYTHING={}", RANDOM[:24]),
    ],
)
def test_a_value_of_a_secret_file_is_masked_anywhere(file, value):
    masked = masks_for(file.format(value)).masked(f"It is {value} now")
    assert masked.startswith("It is [secret-") and masked.endswith("] now")


def test_trivial_values_and_ordinary_code_stay_as_they_are():
    code = (
        f"{ENV.replace('DB_PASSWORD=', '').replace('CACHE_KEY=', '')} postgres://user:password@localhost:5432/db "
        "redis://:${REDIS_PASS1}@host ssh://git@host task-0123456789abcdef0123456789 .sk-fading-circle-bounce-delay "
        f'"Bearer " + access_token_of_the_current_user_1 sha512-{RANDOM}== d[key] ghp_token hf_hub_download'
    )
    assert masks_for(ENV).masked(code) == code


def test_a_weak_password_is_masked_only_beside_its_name():
    masked = masks_for(ENV).masked("DB_PASSWORD=postgres\nimage: postgres")
    assert masked.startswith("DB_PASSWORD=[secret-") and masked.endswith("image: postgres")


def test_the_servers_key_is_put_back_only_where_it_was():
    masks = Masks("key-0123456789")
    assert masks.restored('K = "[key]"\nd[key]', "K = 'key-0123456789'") == 'K = "key-0123456789"\nd[key]'
    assert masks.restored("keys = [key]", "") == "keys = [key]"
    with pytest.raises(Refusal):
        masks.restored("API_KEY=[key]", "")


@given(st.lists(st.sampled_from([TOKEN, *TOKENS[-3:], "abc123def", " ", "\n", '"', "x", "DB_PASSWORD=postgres"])))
def test_a_masked_text_is_restored_exactly(pieces):
    text = "".join(pieces)
    masks = masks_for(ENV, "TOKEN=abc123def")
    masked = masks.masked(text)
    assert TOKEN not in masked and "abc123def" not in masked
    assert masks.restored(masked, text) == text
