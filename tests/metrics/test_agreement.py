"""NMI and matched accuracy, against their definitions worked the long way."""

from collections import Counter
from itertools import permutations
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ganstack.metrics.agreement import matched_accuracy, normalised_mutual_information

labellings = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30)


@given(labellings)
def test_nmi_is_mutual_information_over_mean_entropy(pairs):
    clusters, classes = np.array(pairs).T
    n, left, right = len(pairs), Counter(clusters), Counter(classes)
    shared = sum(c / n * log(c * n / (left[a] * right[b])) for (a, b), c in Counter(pairs).items())
    entropy = -sum(c / n * log(c / n) for c in [*left.values(), *right.values()]) / 2
    expected = shared / entropy if entropy else 1
    assert normalised_mutual_information(clusters, 7 - classes) == pytest.approx(expected, abs=1e-9)


@given(labellings)
def test_accuracy_is_that_of_the_best_of_all_matchings(pairs):
    clusters, classes = np.array(pairs).T
    best = max(np.mean(np.array(order)[clusters] == classes) for order in permutations(range(4)))
    assert matched_accuracy(clusters, 10 * classes) == pytest.approx(best)
