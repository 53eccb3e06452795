"""Networks that turn one ping into voxels. Needs the extra `training`."""

from twin.core.errors import require_extra

require_extra("training", "torch", "pytorch_lightning")
