import random
import subprocess

import msgspec
import pytest

from evalops.api.plan import Ending
from evalops.api.records import Answer, Case, Result, Usage
from evalops.api.run import Budget
from evalops.api.targets import ModelTarget, Target
from evalops.errors import InputError, UnavailableError
from evalops.lifecycle.ledger import Ledger
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence
from evalops.store.lines import compress
from tests.project import evaluation


class FlakyStore(DirectoryStore):
    """Fails before or after it stores, as a store across a network does."""

    chance = 0
    dice = random.Random(0)

    def put(self, key, content):
        before, after = (self.dice.random() < self.chance for _ in range(2))
        stored = before or super().put(key, content)
        if before or after:
            raise UnavailableError("the store is away")
        return stored


@pytest.fixture
def fresh(project):
    """An empty run folder, and a plan of 30 results in 3 shards."""
    project.run(evaluation([{"input": str(n)} for n in range(30)], execution={"shards": 3}))
    evidence = Evidence(FlakyStore(project.folder / ".evalops"), "_local")
    return evidence.run("fresh"), evidence.find_run("candidate")[1]


def batch(*seqs, outcome="passed"):
    results = [Result(seq, "cases", Case(str(seq)), outcome, []) for seq in seqs]
    return compress(msgspec.json.Encoder().encode_lines(results))


def test_the_first_stored_result_wins(fresh):
    run, plan = fresh
    ledger = Ledger(run, plan)
    ledger.accept(0, batch(0, outcome="failed"))
    ledger.accept(0, batch(0, 3))
    assert ledger.done == Ledger(run, plan).done == 2
    assert [(result.seq, result.outcome) for result in run.results(plan)] == [(0, "failed"), (3, "passed")]


def test_nothing_counts_after_the_end(fresh):
    run, plan = fresh
    ledger = Ledger(run, plan)
    first = ledger.end(Ending.failed("First", ""))
    ledger.accept(0, batch(0))
    assert Ledger(run, plan).end(Ending.failed("Second", "")) == first
    assert list(run.results(plan)) == []


@pytest.mark.parametrize(
    "bad", [batch(1), batch(30), batch(-3), b"junk", compress(b"{}\n"), batch(0)[:-2], batch(0) * 2]
)
def test_a_batch_that_is_damaged_or_of_another_shard_is_refused(fresh, bad):
    with pytest.raises(InputError):
        Ledger(*fresh).accept(0, bad)
    assert fresh[0].batches() == 0


@pytest.mark.parametrize("seed", range(5))
def test_each_trial_counts_once_through_repeats_restarts_and_store_faults(fresh, seed):
    (run, plan), dice, acknowledged = fresh, random.Random(seed), set()
    run.store.chance, run.store.dice = 0.2, dice
    ledger = Ledger(run, plan)
    while not ledger.ending:
        shard = dice.randrange(3)
        seqs = dice.sample(plan.seqs(shard), 3)
        try:
            ledger = Ledger(run, plan) if dice.random() < 0.1 else ledger
            ledger.accept(shard, batch(*seqs))
        except UnavailableError:
            continue
        acknowledged.update(seqs)
        assert acknowledged <= {result.seq for result in run.results(plan)}
    assert (ledger.ending.phase, ledger.done) == ("Completed", 30)
    assert sorted(result.seq for result in run.results(plan)) == list(range(30))


def test_a_budget_survives_a_restart(fresh):
    run, plan = fresh
    target = Target(model=ModelTarget(provider="llm", name="m"))
    plan = plan.model_copy(
        update={"spec": plan.spec.model_copy(update={"budget": Budget(tokens=25), "target": target})}
    )
    for seq, reason in ((0, None), (0, None), (3, None), (6, "BudgetExceeded")):
        ledger = Ledger(run, plan)
        result = Result(seq, "cases", Case(str(seq)), "passed", [], answer=Answer("", usage=Usage(5, 5)))
        ledger.accept(0, compress(msgspec.json.Encoder().encode_lines([result])))
        assert (ledger.ending and ledger.ending.reason) == reason
    assert Ledger(run, plan).final_meter().spent("tokens") == 30


@pytest.fixture
def small_volume(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volume")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a tmpfs needs root")
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_a_full_store_acknowledges_nothing_and_loses_nothing(fresh, small_volume):
    run, plan = Evidence(DirectoryStore(small_volume), "_local").run("full"), fresh[1]
    ledger = Ledger(run, plan)
    ledger.accept(0, batch(0))
    with pytest.raises(OSError, match="No space"):
        (small_volume / "ballast").write_bytes(bytes(1 << 20))
    with pytest.raises(UnavailableError, match="No space"):
        ledger.accept(0, batch(3))
    assert ledger.done == Ledger(run, plan).done == 1
    (small_volume / "ballast").unlink()
    ledger.accept(0, batch(3))
    assert [result.seq for result in run.results(plan)] == [0, 3]


@pytest.mark.parametrize("damage", [lambda packed: packed[:-6], lambda packed: packed[:-1] + bytes([packed[-1] ^ 1])])
def test_a_stored_batch_that_is_damaged_is_the_stores_fault_and_its_cases_get_no_second_try(fresh, damage):
    run, plan = fresh
    run.put_batch(0, damage(batch(0) + batch(1, outcome="failed")))
    with pytest.raises(UnavailableError, match="in the store is damaged"):
        Ledger(run, plan)
