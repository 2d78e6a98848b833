import random
from decimal import Decimal

import pytest

from relevo_graders.number import numbers_in


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("\\(\\boxed{64{,}000}\\)", "64000"),
        ("64\\,000", "64000"),
        ("\\$1,\\!250.50", "1250.5"),
        ("1'250", "1250"),
        ("₹1,25,000", "125000"),
        ("1.250", "1.25 1250"),
        ("It is 1.250", "1.25"),
        ("It is 1,250", "1250"),
        ("–7", "-7"),
        ("-\\$7", "-7"),
        ("$-7", "-7"),
        ("3–5", "3 5"),
        ("10%-20%", "10 20"),
        ("price – 7", "7"),
        ("1.2e-3", "0.0012"),
        ("1.2 \\times 10^{-3}", "0.0012"),
        ("1.2 × 10³", "1200"),
        ("-\\dfrac{3}{4}", "-0.75"),
        ("2\\frac{1}{2}", "2.5"),
        ("2½", "2.5"),
        ("4/5", "0.8 4 5"),
        ("$1.5M", "1500000"),
        ("1,5 millones", "1500000"),
        ("64k", "64000"),
        ("5m and 300K", "5 300"),
        ("３万", "30000"),
        ("v1.2.3", ""),
    ],
)
def test_notations(text, values):
    assert numbers_in(text) == set(map(Decimal, values.split()))


def test_any_amount_is_read_back_however_it_is_grouped():
    rng = random.Random(0)
    for _ in range(300):
        amount = Decimal(rng.randint(-(10**11), 10**11)) / 100
        group, point = rng.choice(
            [(",", "."), (".", ","), ("{,}", "."), ("\u202f", ","), ("", ".")]
        )
        written = f"{amount:,.2f}".translate({ord(","): group, ord("."): point})
        assert numbers_in(f"Total {written}.") == {amount}
