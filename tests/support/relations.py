"""Input files for feature transfer, and simpler ways to guess c."""

import h5py
import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from ganstack.recipes.feature_transfer.made_up import PAIRS


def write_arrays(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)
    return path


def vectors(arrays):
    """a, b and c, with a row for each random pair."""
    a = np.hstack([arrays["ran_sub_fea"], arrays["ran_obj_fea"]])
    c = np.hstack([arrays["sub_fea"], arrays["obj_fea"]])
    return a, c[arrays["ref_ind"]].repeat(PAIRS, 0), c.repeat(PAIRS, 0)


def rivals(train, test):
    """The L1 of each on `test`. The last is told the predicate, which the model is not."""
    (*known, targets), (a, b, c) = vectors(train), vectors(test)
    guesses = {"a": a, "b": b}
    for name, method in {"linear": LinearRegression(), "nearest": KNeighborsRegressor(1)}.items():
        guesses[name] = method.fit(np.hstack(known), targets).predict(np.hstack([a, b]))
    told = [
        np.column_stack([own, 1000 * arrays["pre_label"].repeat(PAIRS)])
        for own, arrays in ((known[0], train), (a, test))
    ]
    nearest = KNeighborsRegressor(1).fit(told[0], targets)
    guesses["nearest of its predicate"] = nearest.predict(told[1])
    return {name: float(np.abs(guess - c).mean()) for name, guess in guesses.items()}
