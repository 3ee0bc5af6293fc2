"""Writes a LeRobot ACT checkpoint, with its normalization, as one ONNX file.

Run it in LeRobot's environment, with `onnx` installed:  python to_onnx.py CHECKPOINT policy.onnx
"""

import sys

import torch
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

STATE, IMAGE = "observation.state", "observation.images.main"


class Whole(torch.nn.Module):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self.policy = ACTPolicy.from_pretrained(folder).cpu()
        before, _ = make_pre_post_processors(self.policy.config, folder)
        self.stats = next(step.stats for step in before.steps if hasattr(step, "stats"))

    def forward(self, state: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
        given = {STATE: state, IMAGE: image.permute(0, 3, 1, 2).float() / 255}
        batch = {
            key: (each - self._of(key, "mean")) / self._of(key, "std")
            for key, each in given.items()
        }
        return self.policy.predict_action_chunk(batch) * self._of("action", "std") + self._of(
            "action", "mean"
        )

    def _of(self, key: str, statistic: str) -> torch.Tensor:
        return torch.as_tensor(self.stats[key][statistic], dtype=torch.float32)


model = Whole(sys.argv[1]).eval()
shapes = {key: each.shape for key, each in model.policy.config.input_features.items()}
example = torch.zeros(1, *shapes[STATE]), torch.zeros(1, *shapes[IMAGE][1:], 3, dtype=torch.uint8)
names = {"input_names": [STATE, IMAGE], "output_names": ["actions"]}
torch.onnx.export(model, example, sys.argv[2], dynamo=False, **names)
