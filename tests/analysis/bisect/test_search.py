from hypothesis import given
from hypothesis import strategies as st

from planrun.analysis.bisect.search import Rating, narrow


def search(ratings):
    """Gives the two places, and those that were tried."""
    tried = []

    def judge(place, still_open):
        tried.append(place)
        return ratings[place]

    return *narrow(0, len(ratings) - 1, judge), tried


@given(st.lists(st.sampled_from(Rating), max_size=70))
def test_any_history_ends_at_a_good_and_a_bad_version_with_only_skipped_ones_between(between):
    ratings = [Rating.GOOD, *between, Rating.BAD]
    good, bad, tried = search(ratings)
    assert good < bad
    assert ratings[good : bad + 1] == [Rating.GOOD, *[Rating.SKIPPED] * (bad - good - 1), Rating.BAD]
    assert set(range(good + 1, bad)) <= set(tried) <= set(range(1, len(ratings) - 1))
    assert len(tried) == len(set(tried))


def test_64_versions_take_6_trials_besides_the_ends_wherever_the_fault_begins():
    for first_bad in range(1, 64):
        good, bad, tried = search([Rating.GOOD] * first_bad + [Rating.BAD] * (64 - first_bad))
        assert (good, bad) == (first_bad - 1, first_bad)
        assert len(tried) <= 6


def test_a_row_of_broken_nights_away_from_the_fault_is_not_walked_through():
    _, bad, tried = search([Rating.GOOD] * 22 + [Rating.SKIPPED] * 20 + [Rating.GOOD] * 12 + [Rating.BAD] * 10)
    assert bad == 54
    assert len(tried) <= 8
