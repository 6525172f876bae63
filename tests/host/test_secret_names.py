"""A secret is known by its name, and what only looks like one stays readable."""

import base64
import json
import string
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.diagnosis.catalogue import Catalogue
from planrun.host.redaction import PieceStream, Redactor

NAMES = """
    HF_TOKEN hf_token hfToken HF_TOKEN_READ GITHUB_TOKEN_2 SYSTEM_ACCESSTOKEN DB_PASSWORD PGPASSWORD DB_PASSWORD_PROD
    MYSQL_PWD SMTP_PASS SSHPASS AWS_SECRET_ACCESS_KEY client-secret WANDB_API_KEY TORCH_API_KEYS apikey OPENAI_KEY
    MY_PAT NEXUS_CREDS_PSW REGISTRY_AUTH GPG_PASSPHRASE NEXT_AUTH_SECRET USE_AUTH_TOKEN
    """.split()  # noqa: SIM905
LABELS = [
    "{name}={value}",
    "+ export {name}='{value}'",
    "{name}: {value}",
    '{name} = "{value}"',
    '{{"{name}": "{value}", "n": 1}}',
    "{{'{name}': '{value}'}}",
    "--{name} {value} --fast",
    "['--{name}', '{value}']",
    "OPTS=user=bob,{name}={value}",
    "https://index.example/simple?a=b&{name}={value}&c=d",
]
RANDOM = st.text(string.ascii_letters + string.digits, min_size=6, max_size=50).map("Zq7W{}8yK".format)


def knowing(**variables):
    redactor = Redactor()
    redactor.add_variables(variables)
    return redactor


@settings(max_examples=300)
@given(
    name=st.sampled_from(NAMES), value=RANDOM, label=st.sampled_from(LABELS), nest=st.sampled_from([str, json.dumps])
)
def test_a_text_that_names_a_secret_loses_it_and_nothing_else(name, value, label, nest):
    shown, hidden = (nest(label.format(name=name, value=each)) for each in (value, "***"))
    assert Redactor().text(shown) == hidden
    assert Redactor().text(hidden) == hidden


@given(name=st.sampled_from(NAMES), value=RANDOM, user=st.text(string.ascii_lowercase, max_size=5))
def test_a_variable_named_like_a_secret_is_hidden_wherever_its_value_stands(name, value, user):
    redactor = knowing(**{name: value})
    assert redactor.text(f"got {value}, {quote(value)}") == "got ***, ***"
    login = base64.b64encode(f"{user}:{value}".encode()).decode()
    assert len(redactor.text(login)) <= len(user) * 4 // 3 + 10


@given(value=RANDOM.filter(lambda value: len(value) >= 24), at=st.integers(1, 23))
def test_a_long_token_is_hidden_when_it_is_wrapped_or_cut_short(value, at):
    redactor = knowing(HF_TOKEN=value)
    assert len(redactor.text(f"{value[:at]}\n{value[at:]}").replace("***", "")) <= 12
    assert redactor.text(f"'{value[:12]}...{value[-13:]}'") == "'***...***'"


@given(value=RANDOM, offset=st.integers(0, 5000), size=st.integers(500, 5000))
def test_a_labelled_secret_is_hidden_in_a_line_without_end(value, offset, size):
    data, received = b"y" * offset + f" {'x' * 301} --password {value}".encode() * 60, []
    stream = PieceStream(Redactor(), lambda piece: received.append(Redactor().data(piece)))
    for start in range(0, len(data), size):
        stream.write(data[start : start + size])
    stream.flush(line_end=b"")
    assert b"".join(received) == data.replace(value.encode(), b"***")


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("> Authorization: Basic dXNlcjpwdw==", "> Authorization: Basic ***"),
        ('-H "Authorization: Bearer abc.def.ghi" x', '-H "Authorization: Bearer ***" x'),
        ("curl -s -u bob:swordfish https://host", "curl -s -u bob:*** https://host"),
        ("machine host login bob password swordfish", "machine host login bob password ***"),
        ("https://bob:sword/fish@host/pkg@1.0", "https://***@host/pkg@1.0"),
        ("PRIVATE-TOKEN: swordfish", "PRIVATE-TOKEN: ***"),
        ("password: 'two words'", "password: '***'"),
        ("/x?token=swordfish&page=2", "/x?token=***&page=2"),
        ("/x?X-Amz-Signature=3fa9c0de12&sig=a1B2c3D4&key=AIzaSy9x8", "/x?X-Amz-Signature=***&sig=***&key=***"),
        ("next=%2Fx%3Ftoken%3Dswordfish", "next=%2Fx%3Ftoken%3D***"),
        ('\x1b[34m"password"\x1b[0m: "swordfish"', '\x1b[34m"password"\x1b[0m: "***"'),
        (f"using hf_{'aB' * 17}.", "using ***."),
    ],
)
def test_other_labels(text, redacted):
    assert Redactor().text(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "TOKENIZERS_PARALLELISM=false MAX_TOKENS=131072 HF_HUB_DISABLE_IMPLICIT_TOKEN=false",
        "tokenizer=bert-base-uncased eos_token=<|endoftext|> pad_token_id=50256 sort_key=val_loss",
        "ms_per_token=12.345 first_token: 101.25ms forward_pass=0.0123 tokens: 1048576",
        "error: unexpected token: identifier; the token is wrong; passed: 123456",
        "dispatch key: CompositeImplicitAutograd, key=FLOAT16X, AUTHOR=J4ne, PATH=/a1B2c3, signature: void(T1x*)",
        'login --token $HF_TOKEN --password "${PW}" --api-key %KEY% --no-auth --verbose',
        'curl -H "Authorization: Bearer $GITHUB_TOKEN"',
        '{"time_per_output_token": 0.01234, "token": "\u0120Paris", "token_str": "HELLO", "eot_token": 50256}',
        "s/token=12.345ms num_tokens=12.5M tests_pass=12345 metric_key=mAP50 graph_pass=fuse_ops custom_pass: Callable",
        "load(name, token=hf_token, api_key=args.api_key, password=password)",
        "https://example.com,bob@example.com https://host:8080/pkg@1.0 docker run -u 1000:1000",
        "PHILOX_KEY_A = 0x9E3779B9; with_keys_fn: FlattenWithKeysFn",
        'token=os.environ["HF_TOKEN"], password = getpass()',
        "PWD=/srv/x9Y8z7 --password-file secrets.txt bench[pass=forward,auth=bearer]",
    ],
)
def test_what_only_looks_like_a_secret_stays(text):
    assert Redactor().text(text) == text


def test_a_switch_a_count_or_a_path_hides_nothing(tmp_path):
    values = {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "131072", "USE_TOKEN": "1", "CACHE_KEY": "linux-py311"}
    values |= {"SSH_PRIVATE_KEY": str(tmp_path), "PWD": "/srv/x9Y8z7", "REMOTE": "ssh://ubuntu@host"}
    values |= {"image_token": "32000", "eos_token": "<|eot|>", "POSTGRES_PASSWORD": "postgres"}
    text = " ".join(values.values()).replace("ssh://", "")
    assert knowing(**values).text(text) == text


def test_the_password_in_a_variable_is_hidden_where_it_stands_alone():
    redactor = knowing(PIP_INDEX_URL="https://bob:sword%2Ffish@index.example", ARGS="--token tunafish --port 80800")
    assert redactor.text("bob sword/fish tunafish 80800") == "bob *** *** 80800"


def test_no_known_failure_is_redacted_beyond_recognition():
    catalogue = Catalogue()
    for entry in catalogue.entries:
        if (redacted := Redactor().text(entry.sample)) != entry.sample:
            assert entry.id in [hint.id for hint in catalogue.diagnose(redacted, os=None, backend=None, kind=None)]
