import io
import random

import pytest

from evalops.errors import UnavailableError
from evalops.store.lines import compress, read_lines


@pytest.mark.parametrize("seed", range(5))
def test_lines_come_back_wherever_the_frames_divide_them(seed):
    dice = random.Random(seed)
    lines = [dice.randbytes(dice.choice([0, 5, 50_000])).hex().encode() + b"\r\n" for _ in range(20)]
    content = b"".join(lines)
    cuts = sorted(dice.choices(range(len(content)), k=6))
    frames = (compress(content[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    assert list(read_lines(io.BytesIO(b"".join(frames) + compress(b"")))) == lines


def test_a_file_that_is_cut_off_within_a_frame_is_no_shorter_file():
    first = compress(b"one\n")
    whole = first + compress(b"two\nthree\n")
    for length in set(range(len(whole))) - {len(first)}:
        with pytest.raises(UnavailableError, match="cases in the store is damaged"):
            list(read_lines(io.BytesIO(whole[:length]), "cases"))
