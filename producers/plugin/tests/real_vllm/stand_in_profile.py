"""The worker for scripts/vllm-check's profiles: it launches made-up kernels in each step."""

import fake_cuda
import stand_in


class Worker(stand_in.Worker):
    def execute_model(self, scheduler_output):
        tokens = scheduler_output.num_scheduled_tokens.values()
        for name in sorted({"paged" if count == 1 else "flash" for count in tokens}):
            fake_cuda.launch(name)
        return super().execute_model(scheduler_output)
