package dev.stepline.analysis.causes;

import dev.stepline.schemas.Cause;

/** What to try, by cause. */
public final class Advice {
  private Advice() {}

  public static String on(Cause cause) {
    return switch (cause) {
      case UNKNOWN ->
          "Ask what changed at that time, on the host and in the engine's settings. Captures from before and during the slowdown let Stepline tell the host from the GPU; stepline compare takes two traces.";
      case HOST_BOUND ->
          "Look for what takes the worker's CPU: another process, a CPU limit, logging, structured output or logits processors. Give the worker a core of its own, and use asynchronous scheduling.";
      case HOST_STALLS ->
          "Look for pauses on the host at those steps: Python's garbage collector, CPU limits, swapping, logging to a slow disk, or loading LoRA adapters.";
      case GRAPH_FALLBACK ->
          "Check the engine's cudagraph_mode and cudagraph_capture_sizes: a batch above the largest size, or a feature that graphs do not support, runs eagerly.";
      case RECOMPILING ->
          "Warm the engine up with these sizes before it takes traffic, and keep the Triton, Inductor and DeepGEMM caches between starts. TORCH_LOGS=recompiles names what is compiled.";
      case PADDING -> "Add sizes near the usual batch to cudagraph_capture_sizes.";
      case LONG_PREFILL ->
          "Lower --max-num-batched-tokens or set --long-prefill-token-threshold, so that long prompts take smaller turns; or run prefill on other GPUs.";
      case KV_PRESSURE ->
          "Give the KV cache more room (--gpu-memory-utilization, --kv-cache-dtype fp8, more GPUs), or admit fewer requests at once with --max-num-seqs.";
      case THROTTLING ->
          "Check that GPU's cooling, power limit and clock settings with nvidia-smi -q -d PERFORMANCE,POWER,TEMPERATURE. Move traffic away if it stays slow.";
      case SLOW_KERNEL ->
          "Compare this kernel in the two steps that the evidence names. Its inputs may have changed in a way that the shape does not show; a collective points to the interconnect.";
      case SWAPPED_KERNEL ->
          "Find what made the engine pick another kernel: a change of back end, quantisation, LoRA or sampling settings, or a fallback that its log mentions.";
      case SLOW_LAYERS ->
          "Compare those layers in the two steps that the evidence names. Look for what only they have: offloaded weights, a LoRA adapter, another quantisation, or uneven routing to experts.";
      case SLOW_COPIES ->
          "Check the PCIe link's width and speed, pinned memory and NUMA placement, and whether KV offloading or transfer has begun.";
      case STRAGGLER ->
          "Look at that rank's CPU and GPU, not at the interconnect: the others only wait for it.";
      case HUNG_RANK ->
          "Take py-spy dump of that worker, and look for Xid errors in the kernel log and NCCL timeouts in the engine's. Restart the engine if it does not come back.";
      case SILENT_HOST ->
          "Check that the host is up, that its agent runs and that it reaches Kafka. The engine itself may be well.";
      case OWN_OVERHEAD ->
          "CUPTI can slow a process until it ends, though another cause that began at the same moment would look the same. Restart the engine to be rid of it, and use a CUPTI from which the collector can detach, or run the agent with --overhead-budget 0.";
    };
  }
}
