"""What every family stands on. Nothing here is public."""

from skcours._core import variant

variant.activate()
