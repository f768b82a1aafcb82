"""`builtin:relations`: features whose rule is known."""

import numpy as np

from ganstack.toolkit.data import stream

SIZE, PREDICATES, HIDDEN, PAIRS = 32, 8, 4, 5


def made_up(count: int, seed: int = 0) -> dict[str, np.ndarray]:
    """The arrays of an input file. Another seed gives other items under the same rule.

    c is its predicate's centre plus waves of four hidden values. Each a is a noisy mix of those
    values, and b is the next item of the same predicate.
    """
    rule, rng = stream(0, "rule"), stream(seed, "items")
    centres, phases = rule.normal(size=(PREDICATES, SIZE)), rule.uniform(0, 2 * np.pi, SIZE)
    mix, waves = rule.normal(0, 0.6, (2, HIDDEN, SIZE))
    rows, hidden = np.arange(count), rng.normal(size=(count, HIDDEN))
    labels = rows % PREDICATES
    c = centres[labels] + np.sin(hidden @ waves + phases)
    a = (hidden @ mix).repeat(PAIRS, 0) + rng.normal(0, 0.1, (count * PAIRS, SIZE))
    halves = (*np.hsplit(c.astype(np.float32), 2), *np.hsplit(a.astype(np.float32), 2))
    arrays = dict(zip(("sub_fea", "obj_fea", "ran_sub_fea", "ran_obj_fea"), halves, strict=True))
    references = np.where(rows + PREDICATES < count, rows + PREDICATES, labels)
    return arrays | {"pre_label": labels, "ref_ind": references}
