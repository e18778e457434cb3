"""Stage two, as training and serving share it: ranking the picks for each reader."""
