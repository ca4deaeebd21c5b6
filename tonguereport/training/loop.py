"""The training loop that every architecture shares, with checkpoints."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from time import monotonic

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from tonguereport.analysis.device import has_bfloat16, library_threads, moved
from tonguereport.common.files import write_whole
from tonguereport.common.progress import Progress

_SECONDS_BETWEEN_CHECKPOINTS = 60


@dataclass(frozen=True)
class Recipe:
    """What one architecture learns from, and how.

    `draw` makes one random example, and `loss` averages over a stack of them. On a processor, a batch is split into
    shards of `shard_size` that each stay in one core's cache. A network with batch norm needs its batch in one shard.
    The result is the mean of the weights after each of `averaged_steps`, if there are any.
    """

    network: nn.Module
    optimiser: torch.optim.Optimizer
    steps: int
    rate_factor: Callable[[int], float]
    draw: Callable[[np.random.Generator], Sequence[np.ndarray | float]]
    loss: Callable[..., Tensor]
    batch_size: int
    shard_size: int
    max_gradient_norm: float | None = None
    averaged_steps: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Checkpoint:
    """Where progress is kept. `run` sums up the data and options, so that no other run resumes from it."""

    path: Path
    run: str

    def save(self, recipe: Recipe, step: int) -> None:
        tensors = {f"network/{key}": value for key, value in recipe.network.state_dict().items()}
        for index, state in recipe.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{key}": value for key, value in state.items()}
        tensors = {key: value.contiguous() for key, value in tensors.items()}
        write_whole(self.path, safetensors.torch.save(tensors, {"run": self.run, "step": str(step)}))

    def restore(self, recipe: Recipe) -> int:
        """Load this run's state, if there is one, and return how many steps are done."""
        if not self.path.exists():
            return 0
        with safetensors.safe_open(self.path, "pt") as file:
            metadata = file.metadata()
            if metadata["run"] != self.run:
                return 0
            # Copies, since Windows cannot replace a file while tensors still map it.
            tensors = {tuple(key.split("/")): file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        recipe.network.load_state_dict({key[1]: value for key, value in tensors.items() if key[0] == "network"})
        for index, parameter in enumerate(p for group in recipe.optimiser.param_groups for p in group["params"]):
            for key, value in tensors.items():
                if key[:2] == ("optimiser", str(index)):
                    # The fused optimiser needs its moments in the parameter's own memory layout.
                    like = torch.empty_like(parameter).copy_(value) if value.ndim else value.to(parameter.device)
                    recipe.optimiser.state[parameter][key[2]] = like
        return int(metadata["step"])


def fit(recipe: Recipe, device: torch.device, seed: int, checkpoint: Checkpoint, progress: Progress) -> None:
    """Train `recipe.network` in place. Every shard is seeded on its own, so a resumed run equals an unbroken one."""
    network, optimiser = recipe.network, recipe.optimiser
    moved(network, device).train()
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    shards = recipe.batch_size // recipe.shard_size if device.type == "cpu" else 1

    def gradients(step: int, shard: int) -> Sequence[Tensor]:
        random = np.random.default_rng([seed, step, shard])
        examples = [recipe.draw(random) for _ in range(recipe.batch_size // shards)]
        batch = [_stacked(part).to(device) for part in zip(*examples, strict=True)]
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            loss = recipe.loss(*batch) / shards
        return torch.autograd.grad(loss, parameters, materialize_grads=True)

    first_step, saved_at = checkpoint.restore(recipe), monotonic()
    workers = min(shards, torch.get_num_threads())
    each = torch.get_num_threads() // workers
    with (
        library_threads(each),
        ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(each,)) as threads,
    ):
        for step in progress(range(first_step, recipe.steps), "training", recipe.steps - first_step):
            parts = threads.map(gradients, [step] * shards, range(shards))
            for parameter, shares in zip(parameters, zip(*parts, strict=True), strict=True):
                # The fused optimiser reads a gradient in its parameter's memory layout.
                parameter.grad = reduce(Tensor.add_, shares, torch.zeros_like(parameter))
            if recipe.max_gradient_norm:
                nn.utils.clip_grad_norm_(parameters, recipe.max_gradient_norm)
            for group, rate in zip(optimiser.param_groups, peak_rates, strict=True):
                group["lr"] = rate * recipe.rate_factor(step)
            optimiser.step()
            for parameter in parameters if step + 1 in recipe.averaged_steps else ():
                state = optimiser.state[parameter]  # Kept there, the total is part of every checkpoint.
                state["total"] = state.get("total", 0) + parameter.detach()
            if monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS or step + 1 == recipe.steps:
                checkpoint.save(recipe, step + 1)
                saved_at = monotonic()
    for parameter in parameters if recipe.averaged_steps else ():
        parameter.data.copy_(optimiser.state[parameter]["total"] / len(recipe.averaged_steps))
    network.eval()


def _stacked(values: Sequence[np.ndarray | float]) -> Tensor:
    stack = torch.from_numpy(np.stack(values))
    return stack.float() if stack.is_floating_point() else stack  # Metal has no float64.


def warm_cosine(steps: int) -> Callable[[int], float]:
    """A rate that rises over the first twentieth of the run, then falls to nothing."""
    return lambda step: min(1, (step + 1) / (steps / 20)) * (1 + float(np.cos(np.pi * step / steps))) / 2


def fine_tuning_steps(photos: int, batch_size: int) -> int:
    """Ten passes: enough to adapt a trained model to a clinic's camera, and too few to forget."""
    return max(20, 10 * photos // batch_size)
