import random
from fractions import Fraction
from types import SimpleNamespace

from evalops.api.wire import NO_PLACE
from evalops.lifecycle.shares import SILENT_SECONDS, Shares

LIMIT = 12


def plan(uid, namespace="team"):
    provider = SimpleNamespace(name="llm", spec=SimpleNamespace(limits=object()))
    return SimpleNamespace(
        run=SimpleNamespace(uid=uid, namespace=namespace), inputs=SimpleNamespace(providers=[provider])
    )


def places(shares, uid, shard=0, now=0, namespace="team"):
    share = shares.claim(plan(uid, namespace), shard, now)["llm"]
    return len(range(share.place, LIMIT, share.among))


def test_a_newcomer_waits_until_the_others_have_made_room():
    shares = Shares()
    assert [places(shares, uid) for uid in "abab"] == [12, 0, 6, 6]
    assert places(shares, "c", namespace="other") == 12


def test_a_share_ends_with_its_run_or_its_silence():
    shares = Shares()
    for uid in "abcabc":
        places(shares, uid)
    shares.release("a")
    assert places(shares, "b", now=SILENT_SECONDS) == 6
    assert places(shares, "b", now=SILENT_SECONDS + 1) == 12


def test_the_shares_never_add_up_to_more_than_the_limit_and_settle_at_it():
    for seed in range(200):
        chance, shares, held = random.Random(seed), Shares(), {}
        for _ in range(60):
            shard = chance.randrange(6)
            if chance.random() < 0.2:
                shares.release("run", shard)
                held.pop(shard, None)
            else:
                held[shard] = places(shares, "run", shard)
            assert sum(held.values()) <= LIMIT, seed
        for shard in [*held] * 3:
            held[shard] = places(shares, "run", shard)
        assert sum(held.values()) == LIMIT or not held


def test_the_rates_of_the_shards_that_have_a_place_never_add_up_to_more_than_the_limit():
    for seed in range(200):
        chance, shares, rates = random.Random(seed), Shares(), {}
        for _ in range(60):
            shard = chance.randrange(6)
            if chance.random() < 0.2:
                shares.release("run", shard)
                rates.pop(shard, None)
            elif (share := shares.claim(plan("run"), shard, 0)["llm"]).place != NO_PLACE:
                rates[shard] = Fraction(1, share.among)
            assert sum(rates.values()) <= 1, seed
