"""Finds personal data and secrets in text.

A repetition is bounded, or can begin only once in a run of its characters, so time is linear in the text.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import re2


class Sighting(NamedTuple):
    kind: str
    start: int
    end: int


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _luhn(text: str) -> bool:
    weighted = (int(digit) << (place % 2) for place, digit in enumerate(reversed(_digits(text))))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0


def _iban(text: str) -> bool:
    compact = text.replace(" ", "").replace("-", "")
    return int("".join(str(int(character, 36)) for character in compact[4:] + compact[:4])) % 97 == 1


def _chinese_id(text: str) -> bool:
    values = (10 if character in "Xx" else int(character) for character in reversed(text))
    return sum(value << place for place, value in enumerate(values)) % 11 == 1


def _spanish_id(text: str) -> bool:
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(text[:8]) % 23] == text[-1]


def _has_digits(fewest: int, most: int) -> Callable[[str], bool]:
    return lambda text: fewest <= len(_digits(text)) <= most


def _is_random(text: str) -> bool:
    """Tells a key from a slug such as sk-learn-model-selection."""
    return not text.islower() or any(map(str.isdigit, text))


def _is_password(text: str) -> bool:
    """Tells one from what stands for it in instructions, such as ${DB_PASSWORD}."""
    return not re.fullmatch(r"(?i:(?:your|my|db)?[-_]?pass(?:word)?|x+)|\*+|\.+|\$[A-Z_]+|\$?[{\[(].*|%s", text)


_IBAN_LENGTHS = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL",
    19: "MK SI",
    20: "AT BA EE KZ LT LU XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "PT",
    26: "IS TR",
    27: "FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HU LB PL",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT SC",
}
_IBANS = "|".join(
    rf"(?:{countries.replace(' ', '|')})\d\d(?:[ -]?[A-Z0-9]){{{length - 4}}}"
    for length, countries in _IBAN_LENGTHS.items()
)
_KEYS = (
    r"sk-[\w-]{20,300}|[sr]k_(?:live|test)_\w{16,300}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|gh[pousr]_\w{30,300}"
    r"|github_pat_\w{30,300}|glpat-[\w-]{20,300}|xox[abeprs]-[\w-]{10,300}|hf_[A-Za-z0-9]{30,300}"
    r"|(?:gsk_|xai-)[A-Za-z0-9]{30,300}|ya29\.[\w-][\w.-]{20,}+"
)


class _Shape(NamedTuple):
    kind: str
    pattern: re.Pattern[str]  # its first group is the value
    confirm: Callable[[str], bool]


def _shape(kind: str, pattern: str, confirm: Callable[[str], bool] = bool) -> _Shape:
    # ASCII, since Chinese puts no space before a number.
    return _Shape(kind, re.compile(pattern, re.ASCII), confirm)


def _number(kind: str, pattern: str, confirm: Callable[[str], bool] = bool) -> _Shape:
    """One that is no part of a word or of a decimal fraction."""
    return _shape(kind, rf"(?<![A-Za-z0-9])(?<!\d\.)({pattern})(?![A-Za-z0-9]|\.\d)", confirm)


_CARD, _ID, _PHONE, _KEY = "card number", "national id", "phone number", "API key"
_LETTERS = r"\u00c0-\u024f\u0370-\u052f"  # accented Latin, Greek and Cyrillic, which put spaces between words
_DOMAIN = rf"@(?![23]x\.(?:png|jpe?g|webp)\b)(?:[A-Za-z0-9{_LETTERS}-]{{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}}"
_EMAIL = _shape("e-mail address", rf"(?<![\w{_LETTERS}.%+-])([\w{_LETTERS}.%+-]++{_DOMAIN})")
_WITH_AT = (
    _shape(_KEY, r"""://[^\s:/@"]{0,128}+:([^\s/?"<>]{1,256})@(?=[\w\[])""", _is_password),
    _EMAIL,
    # No space shows where a Chinese name begins, so it is taken to be short.
    _shape(_EMAIL.kind, rf"([\u3400-\u9fff]{{1,8}}+{_DOMAIN})"),
)
_GAP = r"(?:[.-]| - |[ \r\n]{1,2})"
_SECRETS = (
    _shape(_KEY, rf"(?<![A-Za-z0-9])({_KEYS})", _is_random),
    _shape(_KEY, r"(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*+)"),
    _shape(_KEY, r"\bBearer ([\w.~+/-]{20,}+=*+)", _has_digits(1, 10_000)),
    _shape(
        _KEY,
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
        r"(?:\s*+(?:Proc-Type|DEK-Info): ?[\w,-]{1,100}+){0,2}[A-Za-z0-9+/=\s]*+)",
    ),
)
_NUMBERS = (
    _number("IBAN", rf"(?=[A-Za-z]{{2}}\d\d)(?i:{_IBANS})", _iban),
    _number(_CARD, r"[2-6]\d{12,18}|[2-6]\d{3}(?:(?:[ .-]\d{4}){3}|[ .-]\d{6}[ .-]\d{4,5})", _luhn),
    _number(_CARD, r"[2-6]\d{3}(?:[ -]\d{4}){3}[ -]\d{3}", _luhn),
    # Tables and lists are spaced like this too, so it must begin as a large issuer's cards do.
    _number(_CARD, rf"(?=4|5[1-5]|2[2-7]|35|6[025])\d{{4}}(?:{_GAP}\d{{4}}){{3}}", _luhn),
    _number(_CARD, rf"3[47]\d\d{_GAP}\d{{6}}{_GAP}\d{{5}}", _luhn),
    _number(_ID, r"(?!000|666|9)\d{3}(?:-(?!00)\d\d-| (?!00)\d\d )(?!0000)\d{4}"),  # United States
    _number(_ID, r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]"),  # United Kingdom
    _number(_ID, r"[1-9]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]", _chinese_id),
    _number(_ID, r"[1-79]\d\d-\d{3}-\d{3}", _luhn),  # Canada
    _number(_ID, r"\d{8}-?[A-Z]", _spanish_id),
    _shape(_PHONE, r"(?<![\w+])(\+[1-9](?:[ ().-]{0,2}\d){7,14})(?!\d)", lambda text: text.count(".") != 1),
    _number(_PHONE, r"(?:\([2-9]\d\d\)[ -]?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"),  # North America
    _number(_PHONE, r"\(?0[1-9]\d{0,3}\)?[ -]\d{3,8}(?:[ -]\d{3,4})?|0[1-9](?:[ .]\d\d){4}", _has_digits(10, 12)),
    _number(_PHONE, r"\([2-9]\d\d\) ?[2-9]\d{6}"),
    _shape(
        _PHONE,
        r"(?i:\b(?:my|his|her) (?:cell |contact )?number(?: is|:)|\b(?:reach|text|contact) (?:me|us|him|her) (?:at|on))"
        r" {1,2}(?!\d{4}-\d\d-\d\d)(\d(?:[ -]?\d){9,14})(?!\d)",
    ),
    _number(_PHONE, r"1[3-9]\d(?:[ -]?\d{4}){2}"),  # Chinese mobiles
    _shape(
        _PHONE,
        r"(?i:phone|\btel\b|\bmobile|\bcall (?:me |us )?(?:at|on|(?=\d{10}))|电话|手机|電話)"
        r"[^\d\n]{0,16}+(?!\d{4}-\d\d-\d\d)(\d(?:[ -]?\d){6,14})(?!\d)",
    ),
)
TRACED = "[redacted {}]"  # what stands for a sighting in a stored trace
# So that a check of a stored trace finds what production said, though the value itself is gone.
_TRACED = tuple(
    _shape(kind, f"({re.escape(TRACED.format(kind))})") for kind in (_EMAIL.kind, "IBAN", _CARD, _ID, _PHONE, _KEY)
)
_KEY_STARTS = (
    r"sk-|[sr]k_[lt]|AKIA|ASIA|AIza|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|gsk_|xai-|ya29\."
    r"|eyJ|Bearer|-----BEGIN"
)
# For RE2. Text that does not match has no sighting, other than those of _TRACED.
HINT = (
    rf"@|{_KEY_STARTS}|"
    r"\d(?:(?:[ ().-]|\\[nrt]|[^\x00-\x7f]){0,2}\d){5}|\d{4}(?:[ \r\n-]|\\[nrt]|[^\x00-\x7f]){1,3}\d{4}"
    # Other forms of what those are made of. Not the commas, colons and brackets of all Chinese text.
    r"|[０-９＠-Ｚａ-ｚ－．＼＿\x{2010}-\x{2013}]"
)
_ESCAPES = ((re.compile(r"\\[nrt]"), " " * 2), (re.compile(r"\\u[0-9a-fA-F]{4}"), " " * 6))

# One character for one, so that places stay true: full-width forms, and typographic spaces and dashes.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys((0xA0, 0x2007, 0x2009, 0x202F, 0x3000), 32) | dict.fromkeys(range(0x2010, 0x2014), 45)
_UNPLAIN = re.compile(f"[{''.join(map(chr, _PLAIN))}]")

# Each group of shapes, by a pattern for RE2 that matches wherever they do. Dropping what RE2 lacks only widens one.
_GROUPS: dict[str, tuple[_Shape, ...]] = {
    "@": _WITH_AT,
    _KEY_STARTS: _SECRETS,
    **{re.sub(r"\(\?<?[!=][^()]*\)|(?<=\})\+", "", shape.pattern.pattern): (shape,) for shape in _NUMBERS},
    r"\[redacted ": _TRACED,
}
_SHAPES = list(_GROUPS.values())
_SIEVE = re2.Set.SearchSet()
for _pattern in _GROUPS:
    _SIEVE.Add(_pattern)
_SIEVE.Compile()


def find_pii(text: str) -> Iterator[Sighting]:
    """Kind by kind, so sightings are not in the text's order, and may overlap."""
    if not text.isascii():
        text = _UNPLAIN.sub(lambda found: chr(_PLAIN[ord(found[0])]), text)
    for escape, spaces in _ESCAPES if "\\" in text else ():  # in JSON, its letters would join the value after it
        text = escape.sub(spaces, text)
    # One pass of an automaton shows which of the slower patterns could match at all. A Set never gives up on a text.
    for group in sorted(_SIEVE.Match(text.encode(errors="replace")) or ()):
        for kind, pattern, confirm in _SHAPES[group]:
            position = 0
            while match := pattern.search(text, position):
                if confirm(match[1]):
                    yield Sighting(kind, *match.span(1))
                    position = match.end()
                else:  # a real one may begin inside it
                    position = match.start() + 1


def redact(text: str, marker: str = "[{}]") -> str:
    """With each sighting replaced by its kind, as in `[card number]`."""
    parts, position = [], 0
    for kind, start, end in sorted(find_pii(text), key=lambda sighting: (sighting.start, -sighting.end)):
        if start >= position:
            parts.append(text[position:start] + marker.format(kind))
        position = max(position, end)
    return "".join(parts) + text[position:]
