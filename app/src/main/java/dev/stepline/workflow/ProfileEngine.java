package dev.stepline.workflow;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.schemas.BadInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The settings that make a vLLM engine run a workload the same way in every stage. */
final class ProfileEngine {
  private static final String DRIVER = "stepline.profiling.vllm_driver";
  private static final String EAGER = "enforce_eager";
  private static final String COMPILATION = "compilation_config";
  private static final String GRAPH_MODE = "cudagraph_mode";
  private static final String EXECUTOR = "distributed_executor_backend";
  private static final String LAYERWISE = "enable_layerwise_nvtx_tracing";

  /** Arguments that are not the user's to set, and why. */
  private static final Map<String, String> RESERVED =
      Map.of(
          "model",
          "give it with --model",
          "hf_token",
          "it would be stored with the run; set HF_TOKEN",
          "profiler_config",
          "vLLM's own profiler would disturb the stages",
          "disable_log_stats",
          "the latencies of requests come from those statistics",
          LAYERWISE,
          "it would slow the baseline too; add --layerwise-nvtx");

  private final Workload workload;
  private final ProfileOptions options;
  private final ObjectNode given;

  ProfileEngine(Workload workload, ProfileOptions options) {
    this.workload = workload;
    this.options = options;
    given = JsonFiles.MAPPER.valueToTree(workload.llmKwargs());
    new TreeMap<>(RESERVED)
        .forEach((name, why) -> refuse(given.has(name), "--llm " + name + ": " + why));
    refuse(size("data_parallel_size") > 1, "--llm data_parallel_size: profile one replica");
    refuse(
        given.hasNonNull(EXECUTOR) && !given.path(EXECUTOR).asText().equals(executor()),
        "--llm " + EXECUTOR + ": steps are marked inside the workers, which needs " + executor());
    refuse(
        given.has(COMPILATION) && !given.path(COMPILATION).isObject(),
        "--llm " + COMPILATION + ": give a JSON object");
    refuse(
        ranks() > 1 && options.traceSteps() != null,
        "the tracer would stall the other ranks of a parallel model; add --timing-only");
    refuse(
        options.layerwiseNvtx() && workload.isVllm() && !timed().path(EAGER).asBoolean(),
        "--layerwise-nvtx needs --exec-mode eager");
  }

  int ranks() {
    return Math.multiplyExact(size("tensor_parallel_size"), size("pipeline_parallel_size"));
  }

  /** With several ranks each has a whole engine in its process, and they schedule alike. */
  List<String> command() {
    if (!workload.isVllm()) {
      return workload.command();
    }
    List<String> command = new ArrayList<>(List.of(options.python()));
    if (ranks() > 1) {
      command.addAll(
          List.of(
              "-m",
              "torch.distributed.run",
              "--standalone",
              "--local-addr=127.0.0.1",
              "--nproc-per-node=" + ranks()));
    }
    command.addAll(List.of("-m", DRIVER));
    return command;
  }

  /** The tracer sees no kernel of a graph's replay, so its stage runs the same code without. */
  boolean tracesWithoutGraphs() {
    ObjectNode timed = timed();
    return workload.isVllm()
        && !timed.path(EAGER).asBoolean()
        && !timed.path(COMPILATION).path(GRAPH_MODE).asText().equalsIgnoreCase("NONE");
  }

  ObjectNode llmKwargs(ProfileStage stage) {
    ObjectNode kwargs = timed();
    if (stage == ProfileStage.TRACED && tracesWithoutGraphs()) {
      kwargs.withObjectProperty(COMPILATION).put(GRAPH_MODE, "NONE");
    }
    return kwargs;
  }

  /** For the plugin's driver. */
  ObjectNode orders(ProfileStage stage) {
    ObjectNode orders = JsonFiles.MAPPER.createObjectNode();
    orders.set("workload", ProfileWorkloadJson.of(workload));
    orders.set("llm_kwargs", llmKwargs(stage));
    ObjectNode sampling = orders.putObject("sampling_kwargs");
    sampling.put("temperature", 0.0).put("seed", 0).put("ignore_eos", true);
    sampling.put("max_tokens", workload.maxTokens());
    workload.samplingKwargs().forEach(sampling::putPOJO);
    return orders;
  }

  /** What the exec mode sets and the user's arguments have changed. */
  List<String> overridden() {
    ObjectNode timed = timed();
    return ofMode().properties().stream()
        .filter(field -> !field.getValue().equals(timed.get(field.getKey())))
        .map(Map.Entry::getKey)
        .toList();
  }

  private ObjectNode timed() {
    ObjectNode kwargs = JsonFiles.MAPPER.createObjectNode().put("model", workload.model());
    kwargs.put("max_model_len", workload.maxModelLen()).put("seed", 0);
    // The tracer needs memory of its own, and the cache should be alike in all stages.
    kwargs.put("gpu_memory_utilization", 0.8).put("disable_log_stats", false);
    // Every repeat but the first would find its prompt in the cache, and skip most of the prefill.
    kwargs.put("enable_prefix_caching", false);
    kwargs.setAll(ofMode());
    kwargs.setAll(given.deepCopy());
    if (workload.execMode() == Workload.ExecMode.COMPILE) {
      ObjectNode compilation = kwargs.withObjectProperty(COMPILATION);
      compilation.putIfAbsent(GRAPH_MODE, compilation.textNode("NONE"));
    }
    return kwargs.put(EXECUTOR, executor());
  }

  private ObjectNode ofMode() {
    ObjectNode kwargs = JsonFiles.MAPPER.createObjectNode();
    kwargs.put(EAGER, workload.execMode() == Workload.ExecMode.EAGER);
    if (workload.execMode() == Workload.ExecMode.COMPILE) {
      kwargs.putObject(COMPILATION).put(GRAPH_MODE, "NONE");
    }
    return kwargs.put("async_scheduling", false);
  }

  private String executor() {
    return ranks() > 1 ? "external_launcher" : "uni";
  }

  private int size(String name) {
    JsonNode size = given.path(name);
    refuse(
        !size.isMissingNode() && (!size.isInt() || size.asInt() < 1 || size.asInt() > 64),
        "--llm " + name + ": give a whole number from 1 to 64");
    return size.asInt(1);
  }

  private static void refuse(boolean wrong, String message) {
    if (wrong) {
      throw new BadInputException(message);
    }
  }
}
