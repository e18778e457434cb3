"""Stage two, as training and serving share it: ranking the picks for each reader."""

# The settings that shape a reader model.
RECIPE = tuple(f"reader_{name}" for name in ("model", "views", "vectors", "recurrence", "blend", "refit", "exposure"))
