"""NIST's reference problems for linear regression."""

import re
from dataclasses import dataclass

import numpy as np

PROBLEMS = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius"]
PROBLEMS += [f"Wampler{number}" for number in range(1, 6)]


@dataclass(frozen=True)
class Problem:
    y: np.ndarray
    x: np.ndarray
    intercept: bool
    params: np.ndarray
    bse: np.ndarray
    rsquared: float


def read_problem(shared, name):
    text = (shared / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+)", text, re.M), float)
    data = np.loadtxt(text.splitlines()[60:])
    powers, x = certified[:, 0], data[:, 1:]
    if x.shape[1] == 1:
        x = x ** powers[powers > 0]
    rsquared = float(re.search(r"R-Squared +(\S+)", text)[1])
    return Problem(data[:, 0], x, powers[0] == 0, *certified[:, 1:].T, rsquared)


def correct_digits(found, certified):
    """In the worst value: relative, or absolute where the certified value is 0."""
    error = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(np.max(error, initial=1e-15))
