"""One suite for both stores."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalops.store import open_store
from tests.project import evaluation, manifest


@pytest.fixture(params=["directory", "s3"])
def location(request, tmp_path):
    return request.getfixturevalue("s3_location") if request.param == "s3" else str(tmp_path / "store")


@pytest.fixture
def store(location):
    return open_store(location)


def content_of(store, key):
    with store.open(key) as file:
        return file.read()


@pytest.mark.parametrize("first", [b"first", b""])
def test_a_key_is_written_once(store, first):
    assert store.put("team/a.json", first) is True
    assert store.put("team/a.json", b"second") is False
    assert store.put("team/a.json", first) is False
    assert content_of(store, "team/a.json") == first


def test_of_concurrent_writers_exactly_one_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(store.put, ["race/key"] * 8, [str(writer).encode() for writer in range(8)]))
    assert won.count(True) == 1
    assert content_of(store, "race/key") == str(won.index(True)).encode()


def test_only_a_whole_key_exists(store):
    store.put("team/runs/abc", b"x")
    assert store.exists("team/runs/abc")
    for key in ("team/runs/ab", "team/runs/abcd", "other/runs/abc"):
        assert not store.exists(key)
        assert store.open(key) is None
    assert not store.exists("team/runs")


def test_a_folder_lists_its_own_keys_in_order(store):
    for key in ("a/2", "a/10", "a/1.0+rc 例", "a/deeper/3", "ab/4"):
        store.put(key, b"x")
    assert store.list("a") == ["1.0+rc 例", "10", "2"]
    assert store.list("none") == []


def test_a_large_file_comes_back_whole_and_seekable(store):
    content = random.Random(0).randbytes(12 << 20)
    file = io.BytesIO(b"skip" + content)
    file.seek(4)
    assert store.put("big/file", file)
    with store.open("big/file") as stored:
        stored.seek(-5, io.SEEK_END)
        assert stored.read() == content[-5:]
        stored.seek(0)
        assert stored.read() == content


@pytest.mark.parametrize("key", ["../out", "a//b", "/a", "a/.hidden", ""])
def test_a_key_cannot_leave_the_store(store, key):
    with pytest.raises(ValueError, match="not a key"):
        store.put(key, b"x")


def test_a_pushed_file_runs_and_its_results_are_read_back(project, location):
    project.write("cases.csv", "id,input,expected,output\na,q,1,1\nb,q,2,3\n")
    pushed = project.cli("dataset", "push", "cases.csv", "--store", location)
    assert "format: csv" in pushed.err
    dataset = manifest("Dataset", "cases", source={"digest": pushed.out.strip()}, format="csv")
    ran = project.run([dataset, *evaluation([{}])[1:]], "--store", location)
    assert (ran.code, ran.verdict["outcome"]) == (1, "blocked")
    outcomes = {row["caseId"]: row["outcome"] for row in project.results("candidate", "--store", location)}
    assert outcomes == {"a": "passed", "b": "failed"}
    assert not (project.folder / ".evalops").exists()
