import json

import pytest

from whyspan.redaction.secrets import REDACTED, redact_text
from whyspan.redaction.spans import redact_attributes

# Built from parts, so that no scanner takes this file for a leak.
TAIL = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
SHAPES = [
    f"{prefix}{TAIL}" for prefix in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-", "AIza", "sk_live_", "hf_", "glpat-")
]
SHAPES += ["AKIA" + "ABCD2345" * 2, f"eyJ{TAIL}.{TAIL}.{TAIL}"]
SHAPES += [f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{TAIL}\n-----END RSA {'PRIVATE'} KEY-----"]


@pytest.mark.parametrize("secret", SHAPES)
def test_secrets_by_shape(secret):
    assert redact_text(f"I used {secret} here") == f"I used {REDACTED} here"
    assert json.loads(redact_text(json.dumps({"text": f"line\n{secret}"}))) == {"text": f"line\n{REDACTED}"}


@pytest.mark.parametrize(
    "text",
    [
        "postgres://app:hunter2@db:5432/shop",
        "redis://:hunter2@cache",
        "https://app:p@ss-hunter2@host/path",
        "https://host/v1?page=2&api_key=hunter2&x=1",
        "Authorization: Basic hunter2",
        "curl -H 'Authorization: Bearer hunter2'",
        "Cookie: a=1; sid=hunter2",
        "export DB_PASSWORD=hunter2 && run",
        "PGPASSWORD=hunter2 psql",
        "mysql --password hunter2",
        "password: hunter2",
        "the password is hunter2.",
        "{'clientSecret': 'a hunter2 b'}",
        'X-Api-Key = "hunter2"',
        "İİİ token=hunter2",
    ],
)
def test_secrets_by_name_in_text(text):
    assert "hunter2" not in redact_text(text)
    assert redact_text(redact_text(text)) == redact_text(text)


@pytest.mark.parametrize("secret", ['hun"ter2\\', 12345, ["hunter2", "hunter2"], {"user": "bob", "value": "hunter2"}])
def test_json_inside_json_still_parses(secret):
    text = json.dumps({"arguments": json.dumps({"credentials": secret, "city": "Oslo"})})
    arguments = json.loads(json.loads(redact_text(text))["arguments"])
    assert arguments["city"] == "Oslo"
    assert "ter2" not in str(arguments) and "12345" not in str(arguments)


def test_secrets_by_key_nested_too():
    attributes = {"http.request.header.authorization": ["Basic x"], "config": {"db": [{"accessToken": 7, "port": 1}]}}
    attributes["process.command_args"] = ["run", "--api-key", "x", "--verbose"]
    assert redact_attributes(attributes) == {
        "http.request.header.authorization": [REDACTED],
        "config": {"db": [{"accessToken": REDACTED, "port": 1}]},
        "process.command_args": ["run", "--api-key", REDACTED, "--verbose"],
    }


def test_ordinary_names_and_text_are_untouched():
    keys = [
        "risk_score",
        "task_list",
        "input_tokens",
        "gen_ai.usage.input_tokens",
        "llm.token_count.prompt",
        "max_tokens",
    ]
    keys += ["session.id", "cache_key", "key", "author", "password_policy", "PWD", "time_to_first_token", "secretary"]
    texts = [
        "the risk-assessment-for-the-third-quarter and task-management-dashboard-2024",
        "ask-the-customer-about-their-order-1234 in Asia",
        '{"input_tokens": 12, "key": "blue", "token_count": 3, "password": null, "next_page_token": "abc"}',
        '{"properties": {"password": {"type": "string", "description": "The password"}}}',
        "The secret: be kind to the bearer of bad news. Keys: 88.",
        "Your password is incorrect.",
        "https://example.org:8443/a@b?monkey=banana mailto:bob@example.org",
        "if token == expected: pass",
    ]
    attributes = dict.fromkeys(keys, "value") | {f"text.{n}": text for n, text in enumerate(texts)}
    assert redact_attributes(attributes) == attributes
