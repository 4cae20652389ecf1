"""Records cpu-trace.json.gz, and PyTorch's own tables of it as key-averages.json.gz."""

import gzip
import json
import re
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile, record_function

torch.set_num_threads(1)
model = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
with profile(activities=[ProfilerActivity.CPU], record_shapes=True, profile_memory=True) as run:
    for batch in (1, 2, 2):
        with record_function("diffusion_forward"), torch.no_grad():
            model(torch.ones(batch, 8, 32)).softmax(-1).sum()

raw = Path("cpu-trace.json")
run.export_chrome_trace(str(raw))
trace = re.sub(r'"host_name": "[^"]*"', '"host_name": ""', raw.read_text())
raw.unlink()
tables = {
    name: [
        {
            "name": row.key,
            "input_shapes": json.dumps(row.input_shapes or [], separators=(",", ":")),
            "calls": row.count,
            "self_cpu_ns": round(row.self_cpu_time_total * 1000),
            "cpu_ns": round(row.cpu_time_total * 1000),
            "self_cpu_bytes": row.self_cpu_memory_usage,
            "cpu_bytes": row.cpu_memory_usage,
        }
        for row in run.key_averages(group_by_input_shape=name == "shape")
    ]
    for name in ("summary", "shape")
}
Path("cpu-trace.json.gz").write_bytes(gzip.compress(trace.encode()))
Path("key-averages.json.gz").write_bytes(gzip.compress(json.dumps(tables).encode()))
