"""The paper's "DL" predictor: 55 and 20 ReLU units, squared error, Adam. All runs train at once."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from medcon.models.adam import Adam

_HIDDEN = (55, 20)
_BATCH, _RATE = 128, 2e-3
_STEPS_A_ROUND, _MAX_ROUNDS = 20, 100
#: Rounds in which no run's validation error falls, after which training stops.
_PATIENCE = 3


def network_risks(
    features: np.ndarray,
    labels: np.ndarray,
    subsets: np.ndarray,
    validation: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Case by run. A run learns from its column of `subsets`, and keeps its best round.

    `subsets` has equal numbers of cases in each column; it and `validation` are masks.
    """
    generator = torch.Generator().manual_seed(seed)
    x, y = torch.from_numpy(features), torch.tensor(labels, dtype=torch.float32)
    rows = torch.from_numpy(np.stack([np.flatnonzero(column) for column in subsets.T]))
    networks = _Networks(x.shape[1], y[rows].mean(dim=1), generator)
    held_out, waited = (x[validation], y[validation]), 0
    for _ in range(_MAX_ROUNDS):
        for _ in range(_STEPS_A_ROUND):
            drawn = torch.randint(rows.shape[1], (len(rows), _BATCH), generator=generator)
            batch = rows.gather(1, drawn)
            networks.step(x[batch], y[batch])
        waited = 0 if networks.keep_if_better(*held_out) else waited + 1
        if waited == _PATIENCE:
            break
    return networks.best_risks(x).T.numpy()


class _Networks:
    """Each parameter has a leading axis of runs."""

    def __init__(self, inputs: int, rates: Tensor, generator: torch.Generator) -> None:
        self._parameters = []
        for rows, columns in pairwise((inputs, *_HIDDEN, 1)):
            weight = torch.randn(len(rates), rows, columns, generator=generator) / (2 * rows) ** 0.5
            self._parameters += [weight, torch.zeros(len(rates), 1, columns)]
        self._parameters[-1][:, 0, 0] = rates.logit(eps=1e-3)
        self._best = [parameter.clone() for parameter in self._parameters]
        self._lowest = torch.full_like(rates, torch.inf)
        trained = [parameter.requires_grad_() for parameter in self._parameters]
        self._optimizer = Adam(trained, betas=(0.9, 0.999), weight_decay=0)

    def step(self, x: Tensor, y: Tensor) -> None:
        loss = (_risks(self._parameters, x) - y).square().mean(dim=1).sum()
        self._optimizer.step(torch.autograd.grad(loss, self._parameters), _RATE)

    @torch.no_grad()
    def keep_if_better(self, x: Tensor, y: Tensor) -> bool:
        errors = (_risks(self._parameters, x) - y).square().mean(dim=1)
        better = errors < self._lowest
        self._lowest = torch.minimum(errors, self._lowest)
        for best, parameter in zip(self._best, self._parameters, strict=True):
            best[better] = parameter[better]
        return bool(better.any())

    def best_risks(self, x: Tensor) -> Tensor:
        return torch.cat([_risks(self._best, part) for part in x.split(4096)], dim=1)


def _risks(parameters: list[Tensor], x: Tensor) -> Tensor:
    """Run by case, from cases that the runs share or from a batch for each run."""
    hidden = x.expand(len(parameters[0]), -1, -1)
    for weight, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        hidden = torch.baddbmm(bias, hidden, weight).relu_()
    return torch.baddbmm(parameters[-1], hidden, parameters[-2]).squeeze(2).sigmoid()
