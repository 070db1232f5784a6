"""Secrets in the forms that applications really log."""

import json

import pytest

from evalops import pii
from evalops.traces.redaction import Redactor


@pytest.mark.parametrize(
    "value",
    [
        *("api_key:Zq9", "x-api-key:  Zq9", "Authorization: Token Zq9", "Cookie: a=1; session=Zq9"),
        *("password: correct horse Zq9", "{'member_code': ['A]', 'Zq9']}", "{'member_code': {'a': [1], 'b': 'Zq9'"),
        *("<password>a Zq9</password>", "<w:Password Type='t'>\n Zq9\n</w:Password>", "<password>Zq9"),
        *("[('x-api-key', 'Zq9')]", "{'name': 'password', 'value': 'Zq9'}"),
        {"api_keys": ["Zq9"]},
        {"phone_numbers": ["Zq9"]},
        {"headers": [["x-api-key", "Zq9"]]},
        {"name": "password", "value": "Zq9"},
    ],
)
def test_a_named_value_is_hidden_whole(value):
    for form in (value, json.dumps({"a": value})):
        assert "Zq9" not in str(Redactor(["member_code"]).value(form))


def test_counts_and_neighbours_survive():
    kept = {"usage.input_tokens": 5, "a": "max_tokens: 9, tokens=3", "b": '{"tokens": 7}', "fields": ["email", "city"]}
    assert Redactor().value(kept) == kept
    assert Redactor().value("{'api_keys': ['a'], 'n': 1}") == "{'api_keys': [redacted], 'n': 1}"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *((f"{url}:Zq9@db:5432/x", "Zq9") for url in ("postgres://app", "redis://")),
        *((start + "aB3d" * 13, "aB3d") for start in ("gsk_", "xai-", "ya29.")),
        ("-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\nMIIE\n-----END", "MIIE"),
        *((gap.join(["4111", "1111", "1111", "1111"]), "1111") for gap in ("  ", " - ", "\n")),
        *((text, "555") for text in ("my number is 4155552671", "(415)5552671")),
        ("reach me at 07911123456", "0791"),
        ("张伟@example.com", "张伟"),
    ],
)
def test_personal_data_is_found(text, secret):
    assert (secret in pii.redact(text), secret in Redactor().value(text)) == (False, False)


@pytest.mark.parametrize(
    "text",
    [
        *("postgres://user:password@db", "postgres://app:${PASSWORD}@db", "http://host:8080/@me", "xai-grok-models"),
        *("my order number is 4155552671", "my number is 42", "reach me at 10:30"),
        "\n".join(map(str, range(1990, 2030))),
    ],
)
def test_ordinary_text_raises_no_alarm(text):
    assert not list(pii.find_pii(text))
