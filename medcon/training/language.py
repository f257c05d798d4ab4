"""Data-parallel training of ELMo and BERT: each worker reads its shard, and gradients are summed.

Every random draw is seeded by the epoch and step, so a resumed run repeats an unbroken one.
"""

import math
import time
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from medcon.config import Settings
from medcon.counts.vocabulary import Vocabulary
from medcon.embeddings import Embeddings
from medcon.errors import require
from medcon.models.adam import Adam
from medcon.models.language import Encoder, build_network
from medcon.models.language.network import Network, mixed_precision
from medcon.models.language.windows import Windows
from medcon.progress import bar, log
from medcon.sequences import Sequences
from medcon.training.checkpoint import Checkpoints
from medcon.training.collective import Collective

_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 1.0
#: Epochs without a new lowest held-out loss after which training stops.
_PATIENCE = 3
_STEPS_BETWEEN_CHECKS = 10
_HELD_OUT_FIGURES = ("validation_loss", "unigram_loss", "masked_accuracy")


def train_language_model(
    model: str,
    train: Sequences,
    validation: Sequences,
    vocabulary: Vocabulary,
    settings: Settings,
    collective: Collective,
    checkpoints: Checkpoints,
) -> Embeddings:
    """Train on this worker's shards, and keep the epoch with the lowest held-out loss."""
    tokens, counts = vocabulary.tokens, vocabulary.counts
    with torch.random.fork_rng([collective.device] if collective.device.type == "cuda" else []):
        torch.manual_seed(settings.seed)
        network, sizes = build_network(model, tokens, counts, settings.train.dim, settings.language)
        shards = (Windows.of(s.recode(tokens), sizes["window"]) for s in (train, validation))
        run = _Run(model, network.to(collective.device), counts, settings, collective, *shards)
        run.train(checkpoints)
    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    vectors = Encoder(network, tokens, sizes).static_vectors()
    manifest = {"architecture": sizes, **run.progress.summary()}
    return Embeddings(tokens, vectors, counts, model=model, manifest=manifest, weights=weights)


class Stepper:
    """Adam on the mean loss of all workers' targets, with one collective call a step."""

    def __init__(self, network: Network, collective: Collective) -> None:
        self.network, self._collective = network, collective
        parameters = list(network.parameters())
        sizes = [parameter.numel() for parameter in parameters]
        self._flat = torch.zeros(sum(sizes) + 2, device=collective.device)
        self._gradient, self._totals = self._flat[:-2], self._flat[-2:]
        parts = zip(parameters, self._gradient.split(sizes), strict=True)
        self._gradients = [part.view_as(parameter) for parameter, part in parts]
        for parameter, gradient in zip(parameters, self._gradients, strict=True):
            parameter.grad = gradient
        self.optimizer = Adam(parameters, betas=(0.9, 0.98), weight_decay=0.01)

    def step(self, codes: np.ndarray | None, rate: float) -> Tensor:
        """The summed loss and the number of targets. A worker that has no batch adds zeros."""
        device = self._collective.device
        self._flat.zero_()
        if codes is not None:
            with mixed_precision(device):
                loss, targets, _ = self.network.predict(torch.as_tensor(codes, device=device))
            loss.backward()
            self._totals[0], self._totals[1] = loss.detach(), len(targets)
        self._collective.sum_(self._flat)
        norm = self._gradient.norm() / _MAX_GRADIENT_NORM
        self._gradient /= torch.maximum(self._totals[1], norm).clamp(min=1)
        self.optimizer.step(self._gradients, rate)
        return self._totals.double()


@dataclass
class _Progress:
    """Where a run stands: all of its state that is not a tensor."""

    history: list[dict[str, Any]] = field(default_factory=list)
    #: Steps done in the present epoch.
    step: int = 0
    seconds: float = 0.0
    best_epoch: int = 0

    def record(self, entry: dict[str, Any]) -> bool:
        """End an epoch, and say whether it is the best. Without held-out data the last one is."""
        self.history.append({"step": len(self.history) + 1, "seconds": self.seconds, **entry})
        self.step, loss = 0, entry["validation_loss"]
        if loss is None or loss <= min(epoch["validation_loss"] for epoch in self.history):
            self.best_epoch = len(self.history)
        return self.best_epoch == len(self.history)

    def summary(self) -> dict[str, Any]:
        best = self.history[self.best_epoch - 1]
        held_out = {name: best[name] for name in _HELD_OUT_FIGURES if best.get(name) is not None}
        return {"history": self.history, "held_out": held_out, "train_seconds": self.seconds}


class _Run:
    def __init__(
        self,
        model: str,
        network: Network,
        counts: np.ndarray,
        settings: Settings,
        collective: Collective,
        *shards: Windows,
    ) -> None:
        self._model, self._network, self._collective = model, network, collective
        self._seed, self._settings = settings.seed, settings.language
        self._train, self._validation = shards
        self._sizes, self._stepper = network.sizes(), Stepper(network, collective)
        self._unigram = torch.tensor(network.unigram_losses(counts), device=collective.device)
        self._totals = torch.zeros(2, dtype=torch.float64, device=collective.device)
        self._best, self.progress = self._weights(), _Progress()

    def train(self, checkpoints: Checkpoints) -> None:
        self._resume(checkpoints)
        # Ties in length are all that the shuffle reorders, so every epoch has this many batches.
        own = torch.tensor([len(self._batches(self._train))], device=self._collective.device)
        steps = int(self._collective.gather(own).max())
        require(steps, f"{self._model} has no training sequence with a token of the vocabulary")
        while (done := len(self.progress.history)) < self._settings.epochs:
            if done - self.progress.best_epoch >= _PATIENCE:
                break
            self._train_epoch(done, steps, checkpoints)
        self._network.load_state_dict(self._best)

    def _train_epoch(self, epoch: int, steps: int, checkpoints: Checkpoints) -> None:
        batches = self._batches(self._train, np.random.default_rng(self._seed_of(epoch)))
        began = time.perf_counter() - self.progress.seconds
        self._network.train()
        for step in bar(range(self.progress.step, steps), f"{self._model}, epoch {epoch + 1}"):
            if step % _STEPS_BETWEEN_CHECKS == 0 and checkpoints.due():
                self.progress.step, self.progress.seconds = step, time.perf_counter() - began
                checkpoints.save(self._tensors(), asdict(self.progress))
            torch.manual_seed(self._seed_of(epoch, step + 1))
            codes = self._train.codes(batches[step]) if step < len(batches) else None
            self._totals += self._stepper.step(codes, self._rate(epoch * steps + step, steps))
        entry = self._losses()
        self.progress.seconds = time.perf_counter() - began
        if self.progress.record(entry):
            self._best = self._weights()

    def _rate(self, step: int, steps_per_epoch: int) -> float:
        total = steps_per_epoch * self._settings.epochs
        rising, falling = (step + 1) / (_WARM_UP_SHARE * total), 1 - step / total
        return self._settings.learning_rate * min(rising, falling)

    def _losses(self) -> dict[str, Any]:
        """The epoch's figures, in nats per predicted code."""
        loss, targets = self._totals.tolist()
        self._totals.zero_()
        require(math.isfinite(loss), f"{self._model} diverged; lower language.learning_rate")
        entry = {"train_loss": loss / max(targets, 1), "validation_loss": None, **self._validate()}
        figures = ", ".join(f"{name} {x:.3f}" for name, x in entry.items() if x is not None)
        log.info("%s, epoch %d: %s", self._model, len(self.progress.history) + 1, figures)
        return entry

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        """With the same masks each time, beside a model that ignores context."""
        device = self._collective.device
        self._network.eval()
        torch.manual_seed(self._seed_of())
        sums = torch.zeros(4, dtype=torch.float64, device=device)
        for batch in self._batches(self._validation):
            with mixed_precision(device):
                codes = torch.from_numpy(self._validation.codes(batch)).to(device)
                loss, targets, correct = self._network.predict(codes)
            parts = (len(targets), loss, self._unigram[targets].sum(), correct or 0)
            sums += torch.tensor([float(part) for part in parts], device=device)
        count, *totals = self._collective.sum_(sums).tolist()
        names = _HELD_OUT_FIGURES if self._model == "bert" else _HELD_OUT_FIGURES[:-1]
        return {name: x / count for name, x in zip(names, totals, strict=False) if count}

    def _batches(self, windows: Windows, rng: np.random.Generator | None = None) -> list[Any]:
        budget = self._settings.batch_tokens // self._collective.size
        return windows.batches(self._sizes, budget, rng)

    def _seed_of(self, *place: int) -> int:
        entropy = [self._seed, self._collective.rank, len(place), *place]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self._network.state_dict().items()}

    def _tensors(self) -> dict[str, Tensor]:
        groups = {"network": self._network.state_dict(), "best": self._best}
        groups |= {str(i): state for i, state in enumerate(self._stepper.optimizer.state)}
        named = {
            f"{g}/{name}": value for g, group in groups.items() for name, value in group.items()
        }
        return named | {"epoch/totals": self._totals}

    def _resume(self, checkpoints: Checkpoints) -> None:
        if (saved := checkpoints.load()) is None:
            return
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in saved[0].items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        self._network.load_state_dict(groups.pop("network"))
        self._totals.copy_(groups.pop("epoch")["totals"])
        self._best, self.progress = groups.pop("best"), _Progress(**saved[1])
        for index, state in groups.items():
            for name, tensor in state.items():
                self._stepper.optimizer.state[int(index)][name].copy_(tensor)
