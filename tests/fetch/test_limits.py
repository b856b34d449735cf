from apicrawler.fetch.limits import Allowance, Limit, Limiter

SEARCH = Limit("key", "search", calls=2, seconds=100)


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def test_a_window_is_used_up_and_then_resets():
    clock = Clock()
    limiter = Limiter(clock=clock)
    assert [limiter.take("p", SEARCH, None, 1) for _ in range(2)] == [None, None]
    assert limiter.take("p", SEARCH, None, 2).until == 1100
    assert limiter.take("p", Limit("other key", "search", 2, 100), None, 1) is None
    clock.now = 1100
    assert limiter.take("p", SEARCH, None, 1) is None


def test_with_no_pacing_only_the_replies_limit():
    limiter = Limiter(clock=Clock())
    assert not any(limiter.take("p", SEARCH, 0, 1) for _ in range(10))
    limiter.observe("p", SEARCH, Allowance(0, 30))
    assert limiter.take("p", SEARCH, 0, 1).until == 1030


def test_paced_askers_are_served_in_turn_and_an_absent_one_loses_its_place():
    clock = Clock()
    limiter = Limiter(clock=clock)
    assert limiter.take("p", SEARCH, 0.1, "a") is None
    assert [limiter.take("p", SEARCH, 0.1, asker).until for asker in "ba"] == [1010, 1020]
    clock.now = 1010
    assert limiter.take("p", SEARCH, 0.1, "a").until == 1020
    clock.now = 1020
    assert limiter.take("p", SEARCH, 0.1, "a") is None


def test_a_parked_credential_stays_parked_after_a_restart():
    limiter = Limiter(clock=Clock())
    limiter.park("p", SEARCH, 500, "no credit", whole_credential=True)
    delay = Limiter(limiter.changes().items(), Clock()).take("p", Limit("key", "users"), 0, 1)
    assert (delay.until, delay.reason) == (1500, "no credit")
