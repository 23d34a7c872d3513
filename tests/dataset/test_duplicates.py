from upfix.dataset.duplicates import Lookalikes

IDIOM = tuple(range(200))


def family(members):
    lookalikes = Lookalikes()
    for number in range(members):
        lookalikes.add((*IDIOM, 1000 + number), f"fix {number}")
    return lookalikes


def test_a_function_is_compared_with_only_some_of_a_large_family():
    owners = list(family(1000).owners((*IDIOM, 1), lambda owner: True))
    assert "fix 0" in owners
    assert len(owners) < 100


def test_an_equal_function_is_found_even_if_it_is_all_idiom():
    lookalikes = family(1000)
    lookalikes.add(IDIOM, "late")
    assert "late" in lookalikes.owners(IDIOM, lambda owner: True)
