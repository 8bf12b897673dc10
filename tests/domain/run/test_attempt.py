import pytest

from domain.run.attempt import TEXT_LIMIT, storable, storable_end


@pytest.mark.parametrize("text", ["a\0b", b"a\xffb"])
def test_what_no_store_can_hold_is_replaced(text):
    assert storable(text) == "a\ufffdb"


def test_long_text_is_cut_between_characters():
    assert storable("€" * TEXT_LIMIT) == "€" * (TEXT_LIMIT // 3)


def test_the_end_of_long_output_is_kept_under_a_notice():
    assert storable_end("a" * TEXT_LIMIT) == "a" * TEXT_LIMIT
    kept = storable_end("€" * TEXT_LIMIT + "the end")
    assert kept.startswith("[earlier output is left out]\n€")
    assert kept.endswith("the end")
    assert len(kept.encode()) <= TEXT_LIMIT
