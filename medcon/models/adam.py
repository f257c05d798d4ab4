"""torch's fused AdamW step without `torch.optim.Optimizer`, which imports the whole compiler."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Adam:
    def __init__(
        self, parameters: Sequence[Tensor], betas: tuple[float, float], weight_decay: float
    ) -> None:
        self._parameters, self._betas, self._weight_decay = list(parameters), betas, weight_decay
        #: For each parameter, under torch's own names.
        self.state = [
            {
                "step": torch.zeros((), device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for parameter in parameters
        ]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        adamw(
            self._parameters,
            list(gradients),
            exp_avgs=[state["exp_avg"] for state in self.state],
            exp_avg_sqs=[state["exp_avg_sq"] for state in self.state],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in self.state],
            fused=True,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
