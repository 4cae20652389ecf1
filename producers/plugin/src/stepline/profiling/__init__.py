"""What runs inside each stage of `stepline profile`.

Unlike the rest of the plugin, this waits for the GPU and raises: a stage is an experiment, and
one that has gone wrong must fail.
"""

# Of orders.json and of the files that a stage writes.
PROTOCOL = 1


class StageError(RuntimeError):
    """The stage cannot give what it was started for; the text says why."""
