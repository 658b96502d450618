"""Tells what a wrong output of MoE combine means for the tokens."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comm_ops.operators.moe_reference import ROUNDOFF, Returns, expert_function, summary

OWN_ROW = "shared_expert_x"


def describe_fault(
    *inputs: Any,
    members: Sequence[int],
    dtypes: Mapping[str, str],
    actual: Mapping[str, np.ndarray],
    wrong: np.ndarray,
    **attributes: Any,
) -> str:
    returns, rank = Returns(*inputs, **attributes), members[attributes["rank"]]
    rows = np.stack(list(returns.rows()), axis=1)

    def tell(token: int) -> str:
        total = _Sum(returns, token, rows[token], actual["x_out"][token].astype(np.float64))
        return f"token {token} of rank {rank} {total.fault(wrong[token], dtypes['x_out'])}"

    return summary(np.flatnonzero(wrong.any(axis=1)).tolist(), tell)


class _Sum:
    """One token's result, and the rows and weights that it should be made of."""

    def __init__(self, returns: Returns, token: int, rows: np.ndarray, result: np.ndarray) -> None:
        self.returns, self.token, self.result = returns, token, result
        self.places = np.flatnonzero(returns.active[token])
        self.names = [returns.placement.name(each) for each in returns.experts[token, self.places]]
        self.terms, self.weights = rows[self.places], returns.weights[token, self.places]
        if returns.own is not None:
            self.names.append(OWN_ROW)
            self.terms = np.vstack([self.terms, returns.own[token]])
            self.weights = np.append(self.weights, 1)

    def fault(self, wrong: np.ndarray, dtype: str) -> str:
        columns = f"in {wrong.sum()} of {wrong.size} columns, first in column {wrong.argmax()}"
        if np.isnan(self.result).all():
            return "has no result: it was never written, or made from rows that no expert filled"
        if not (np.isfinite(self.result).all() and np.isfinite(self.terms).all()):
            return f"is wrong {columns}"
        errors = self.result - self.weights @ self.terms
        rounding = (len(self.terms) + 2) * ROUNDOFF[dtype] * (abs(self.weights) @ abs(self.terms))
        if (abs(errors) <= rounding)[wrong].all():
            return (
                "has the right rows and weights, but is off by up to "
                f"{abs(errors[wrong]).max():.2g}, as if summed in {dtype} and not in float32"
            )
        if wrong.mean() < 0.25:
            return f"is wrong {columns}"
        # The weight that each row really has in the result.
        found = np.linalg.lstsq(self.terms.T, self.result, rcond=None)[0]
        error = float(np.linalg.norm(errors))
        if self._explains(found @ self.terms, error):
            return self._wrong_weight(found)
        return self._wrong_row(found, error) or f"is wrong {columns}"

    def _explains(self, supposed: np.ndarray, error: float) -> bool:
        return bool(np.linalg.norm(supposed - self.result) <= error / 3)

    def _wrong_weight(self, found: np.ndarray) -> str:
        weights = self.weights
        worst = int(np.argmax(abs(found - weights) * np.linalg.norm(self.terms, axis=1)))
        name, weight, right = self.names[worst], found[worst], weights[worst]
        slack = 0.02 * abs(weight - right)
        told = f"got the row of {name} with weight {weight:.3g}, not {right:.3g}"
        routed = np.flatnonzero(self.places < self.returns.top_k)
        if abs(np.sort(found) - np.sort(weights)).max() <= slack:
            return f"{told}: that is the weight of {self.names[abs(weights - weight).argmin()]}"
        if abs(weight) <= 0.05 * abs(right):
            return f"lacks its row of {name}" if name == OWN_ROW else f"never came back from {name}"
        normalised = weights[routed] / weights[routed].sum()
        if worst in routed and abs(found[routed] - normalised).max() <= slack:
            return f"{told}: its weights were scaled to sum to 1"
        return told

    def _wrong_row(self, found: np.ndarray, error: float) -> str | None:
        placement, right = self.returns.placement, self.weights @ self.terms
        # A row that is there at all has a fair share of its weight.
        missing = np.flatnonzero((abs(found) < 0.3 * abs(self.weights))[: len(self.places)])
        for index in missing:
            sent = self.returns.sent(self.places[index])[0][self.token]
            for expert in range(placement.routed + placement.shared):
                change = sent[expert_function(expert, sent.size)] - self.terms[index]
                if self._explains(right + self.weights[index] * change, error):
                    return (
                        f"came back from {placement.name(expert)} in place of {self.names[index]}"
                    )
        if missing.size:
            return f"never came back from {self.names[missing[0]]}: another row stands in its place"
        return None
