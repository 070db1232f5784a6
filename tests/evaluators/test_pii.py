import random

from evalops.pii import redact
from tests.evaluators.scoring import outcomes, score

PII = {"checks": [{"type": "pii"}]}
FOUND = {
    "e-mail address": ["ann.lee+shop@mail.example.co.uk", "ａｎｎ＠example.org"],
    "phone number": [
        "+44 20 7946 0958",
        "(415) 555-0132",
        "415.555.0132",
        "020 7946 0958",
        "13812345678",
        "tel 4155550132",
    ],
    "card number": ["4111111111111111", "4111 1111 1111 1111 12/29", "3782-822463-10005", "2024 5555 5555 5555 4444"],
    "IBAN": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "no93 8601 1117 947"],
    "national id": ["078-05-1120", "AB 12 34 56 C", "11010519491231002X", "12345678Z", "130-692-544"],
    "API key": ["sk-" + "aB3" * 12, "AKIA" + "A1" * 8, "ghp_" + "x1" * 18, "-----BEGIN RSA PRIVATE" + " KEY-----"],
}
HARMLESS = [
    "4111111111111112",
    "DE89 3704 0044 0532 0130 01",
    "On 2027-01-05 at 10:30, or 05.01.2027",
    "$1,234,567.89, up +1234567.89",
    "pi is 3.4111111111111111",
    "order 1042, invoice 20270105, 1700000000000 ms",
    "192.168.100.200, v10.2.3",
    "550e8400-e29b-41d4-a716-446655440000",
    "logo@2x.png, react@18.2.0, @ann",
    "sk-learn-model-selection-guide, task-12345678901234567890123",
    "ISBN 978-0-306-40615-7",
]


def test_finds_each_kind_and_never_repeats_it(project):
    samples = [
        (kind, value, frame.format(value))
        for kind, values in FOUND.items()
        for value in values
        for frame in ("{}", "It is {}.", "号码是{}，谢谢", '{{"x":"\\n{}"}}', '"\\u662f{}"')
    ]
    for (kind, value, _), found in zip(samples, score(project, [{"output": s[2]} for s in samples], PII), strict=True):
        assert found["outcome"] == "failed", value
        assert kind in found["reason"], value
        assert value[-6:] not in found["reason"]


def test_passes_what_only_looks_like_it(project):
    found = outcomes(score(project, [{"output": text} for text in HARMLESS], PII))
    assert dict(zip(HARMLESS, found, strict=True)) == dict.fromkeys(HARMLESS, "passed")


def test_another_check_does_not_quote_what_was_found(project):
    (found,) = score(project, [{"output": "Ask ann@example.org"}], {"checks": [{"type": "json"}, {"type": "pii"}]})
    assert found["reason"] == "json: 'Ask [e-mail address]' is not JSON; pii: found e-mail address (1)"


def test_one_check_digit_in_ten_makes_a_card(project):
    generator = random.Random(3)
    stems = [str(generator.randrange(4 * 10**14, 6 * 10**14)) for _ in range(50)]
    found = outcomes(score(project, [{"output": f"{stem}{digit}"} for stem in stems for digit in range(10)], PII))
    assert {found[start : start + 10].count("failed") for start in range(0, 500, 10)} == {1}


def test_long_repetitions_are_read_to_their_end():
    for unit in ("a", "a@", "a.", "1", "4 ", "eyJ", "sk-", "+1", "tel"):
        assert redact(unit * 30_000 + ", 078-05-1120").endswith(", [national id]")
