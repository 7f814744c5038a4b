"""Train the lane network on simulated scenes and write its weights.

    pip install ".[train]"
    python training/bench_lanes/train.py src/spotlane/gel/bench/lane_network.npz

No real image is used. The run takes about an hour on one core.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from scenes import scene
from torch import nn
from torch.nn import functional

from spotlane.gel.bench.views import views

SHAPES = [
    (112, 160),
    (128, 144),
    (160, 128),
    (96, 224),
    (208, 112),
    (288, 96),
    (176, 192),
    (48, 176),
    (96, 80),
    (32, 64),
    (112, 128),
]
"""Picture sizes, taken in turn: strips and small crops must be as familiar as whole gels."""
BATCH = 10
WIDTHS = (32, 48, 64, 64)
WORKING_SIZE = np.log(14.0)
"""Pitch and width are learnt as offsets from this, which is added to the bias on export."""


class Layer(nn.Sequential):
    def __init__(self, inputs, outputs, size=3, stride=1):
        convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def folded(self):
        """Weights (size, size, inputs, outputs) and bias, with the batch norm taken in."""
        convolution, norm, _ = self
        gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        return convolution.weight.permute(2, 3, 1, 0) * gain, norm.bias - gain * norm.running_mean


class Network(nn.Module):
    """A four-level U-Net; `spotlane.gel.bench.network` runs the same steps in NumPy."""

    def __init__(self):
        super().__init__()
        layers = {}
        for level, (inputs, width) in enumerate(zip((3, *WIDTHS), WIDTHS, strict=False)):
            layers[f"down{level}"] = Layer(inputs, width, 4, 2)
            layers[f"read{level}"] = Layer(width, width)
            if level:
                layers[f"lift{level}"] = Layer(width, inputs, 1)
                layers[f"merge{level}"] = Layer(inputs, inputs)
        layers["context"] = Layer(3 * WIDTHS[-1], WIDTHS[-1], 1)
        layers["spread"] = Layer(WIDTHS[-1], WIDTHS[-1])
        self.layers = nn.ModuleDict(layers)
        self.head = nn.Conv2d(WIDTHS[0], 7, 1)

    def forward(self, x):
        layer, skipped = self.layers, []
        for level in range(len(WIDTHS)):
            x = layer[f"down{level}"](x)
            x = x + layer[f"read{level}"](x)
            skipped.append(x)
        lines = [x.mean(axis, keepdim=True).expand_as(x) for axis in (2, 3)]
        x = x + layer["spread"](layer["context"](torch.cat([x, *lines], 1)))
        for level in range(len(WIDTHS) - 1, 0, -1):
            lifted = functional.interpolate(layer[f"lift{level}"](x), scale_factor=2)
            x = layer[f"merge{level}"](skipped[level - 1] + lifted)
        return self.head(x)

    def save(self, path):
        arrays = {name: layer.folded() for name, layer in self.layers.items()}
        sizes = torch.tensor([0, 0, 0, 0, 0, WORKING_SIZE, WORKING_SIZE])
        arrays["head"] = self.head.weight.permute(2, 3, 1, 0), self.head.bias + sizes
        flat = {
            f"{name}_{part}": values.detach().numpy().astype(np.float16)
            for name, pair in arrays.items()
            for part, values in zip(("weights", "bias"), pair, strict=True)
        }
        np.savez_compressed(path, **flat)


class Muon(torch.optim.Optimizer):
    """Momentum whose step is orthogonalised (Jordan et al. 2024): it needs far fewer steps."""

    def __init__(self, weights, lr):
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.08)
            x = weight.grad.lerp(momentum, 0.92).flatten(1)
            x = (x / (x.norm() + 1e-7)).bfloat16()
            for _ in range(5):
                gram = x @ x.T
                x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
            weight.mul_(1 - 0.03 * group["lr"]).sub_(x.view(weight.shape), alpha=group["lr"])


def draw_scenes(count):
    """Per shape, the pictures as 16-bit levels and their maps in half precision."""
    drawn = []
    for n, shape in enumerate(SHAPES):
        drawn.append([])
        for seed in range(n, count, len(SHAPES)):
            grey, maps = scene(seed, shape)
            levels = cv2.normalize(grey, None, 0, 65535, cv2.NORM_MINMAX, cv2.CV_16U)
            drawn[-1].append((levels, maps.astype(np.float16)))
    return drawn


def example(rng, scenes):
    """A scene, mirrored and toned at random; or its negative, in which nothing is a lane."""
    levels, maps = scenes[rng.integers(len(scenes))]
    grey = (levels / np.float32(65535)) ** np.float32(rng.lognormal(0, 0.15))
    if rng.random() < 0.5:
        grey, maps = grey[:, ::-1], maps[..., ::-1]
    if rng.random() < 0.09:
        grey, maps = -grey, np.zeros_like(maps)
    return views(np.ascontiguousarray(grey)), maps.astype(np.float32)


def loss_of(output, maps):
    wrong = functional.binary_cross_entropy_with_logits(
        output[:, :5], maps[:, :5], reduction="none"
    )
    visible = maps[:, 7]
    # A lane of one band counts as much as a long one, so short stretches weigh more.
    filled = functional.avg_pool2d(visible[:, None], (15, 1), 1, (7, 0))[:, 0]
    centre = (wrong[:, 0] * (1 + 2.5 * visible * (1 - filled))).mean()
    sizes = functional.smooth_l1_loss(
        output[:, 5:] + WORKING_SIZE, maps[:, 5:7], reduction="none", beta=0.1
    )
    size = (sizes.mean(1) * visible).sum() / (visible.sum() + 1)
    # Clutter matters where a lane may cross it, which is on the gel and just beyond its ends.
    near = functional.max_pool2d(maps[:, 1:2], (21, 1), 1, (10, 0))[:, 0]
    _, run, divide, _, seam = wrong.mean((0, 2, 3))
    clutter = (wrong[:, 3] * near).mean()
    return centre + 0.15 * run + 0.35 * (divide + seam) + 0.3 * clutter + 0.15 * size


def train(scenes, steps, path):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = Network().to(memory_format=torch.channels_last)
    filters = [layer[0].weight for layer in network.layers.values()]
    others = [p for p in network.parameters() if all(p is not f for f in filters)]
    optimizers = [Muon(filters, 0.012), torch.optim.Adam(others, 0.006)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda n: min((n + 1) / 50, 1, 1.4 * (1 - n / steps)))
        for o in optimizers
    ]
    recent = []
    for step in range(1, steps + 1):
        batch = [example(rng, scenes[step % len(scenes)]) for _ in range(BATCH)]
        pictures, maps = (torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True))
        with torch.autocast("cpu", torch.bfloat16):
            output = network(pictures.permute(0, 3, 1, 2))
        loss = loss_of(output.float(), maps)
        network.zero_grad()
        loss.backward()
        for stepper in (*optimizers, *schedules):
            stepper.step()
        recent.append(loss.item())
        if step % 500 == 0 or step == steps:
            print(f"step {step}: loss {np.mean(recent[-500:]):.4f}", flush=True)
            network.save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenes", type=int, default=32_000)
    parser.add_argument("--steps", type=int, default=24_000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    train(draw_scenes(arguments.scenes), arguments.steps, arguments.output)


if __name__ == "__main__":
    main()
