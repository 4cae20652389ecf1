"""Profiles a model on one of Modal's GPUs, and keeps the run in the volume `stepline-runs`.

STEPLINE_IMAGE=REGISTRY/stepline-profile modal run modal_profile.py --name opt
modal volume get stepline-runs opt
"""

import os
import subprocess

import modal

tag = os.environ["STEPLINE_IMAGE"]
# The container imports this file too, and so needs the variable.
image = modal.Image.from_registry(tag).entrypoint([]).env({"STEPLINE_IMAGE": tag})
runs = modal.Volume.from_name("stepline-runs", create_if_missing=True)
app = modal.App("stepline-profile", image=image)


@app.function(gpu="H100", cpu=8, memory=32 * 1024, timeout=4 * 3600, volumes={"/runs": runs})
def profile(
    name: str,
    model: str = "facebook/opt-125m",
    prompt: str = "The capital of France is",
    timing_only: bool = False,
) -> None:
    flags = [f"--model={model}", f"--prompt={prompt}", f"--name={name}", f"--out=/runs/{name}"]
    # The tracer writes many small pieces, so the stages work on the container's own disk.
    flags += [f"--work-dir=/tmp/{name}", *(["--timing-only"] if timing_only else [])]
    try:
        subprocess.run(["stepline", "profile", *flags], check=True)
    finally:
        runs.commit()
