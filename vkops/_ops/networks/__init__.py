"""The layers of transformers that are neither products nor elementwise; see docs/networks.md."""

from vkops._ops.networks.attention import attention
from vkops._ops.networks.embedding import embedding
from vkops._ops.networks.norms import layer_norm, rms_norm

__all__ = ["attention", "embedding", "layer_norm", "rms_norm"]
