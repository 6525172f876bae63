"""A training whose logits fall at step 50, as a real one's can. That meets pytorch/pytorch#196678 in cuDNN."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(256, 3 * 256)

    def forward(self, x: torch.Tensor, drift: float) -> torch.Tensor:
        q, k, v = self.project(x).unflatten(-1, (3, 4, 64)).permute(2, 0, 3, 1, 4)
        return nn.functional.scaled_dot_product_attention(q + drift, k - drift, v)


torch.manual_seed(0)
model = nn.ModuleDict({"attention": Attention()}).to("cuda", torch.bfloat16)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(1, 61):
    x = torch.randn(8, 192, 256, device="cuda", dtype=torch.bfloat16)
    loss = model["attention"](x, 4.0 if step >= 50 else 0.0).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())
