package dev.stepline.workflow;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.connectors.Cleanup;
import dev.stepline.producers.nvml.GpuSampler;
import dev.stepline.producers.profile.ChildProcess;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.MarkedStep;
import dev.stepline.producers.profile.NsysScrub;
import dev.stepline.producers.profile.NsysTool;
import dev.stepline.producers.profile.StageRecords;
import dev.stepline.producers.profile.TracerTool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Runs the processes of each stage, under its instrument. */
final class ProfileLauncher {
  static final String CAPTURE = "capture.link";

  /** Room for the records of a whole capture, should the disk be slow. */
  private static final String BUFFER_BYTES = String.valueOf(512 << 20);

  /** The plugin's variables that a profile must not inherit. */
  private static final List<String> OURS =
      List.of(
          "STEPLINE_DISABLE",
          "STEPLINE_FILE",
          "STEPLINE_CAPTURE",
          "STEPLINE_ENGINE",
          TracerTool.INJECTION);

  private final Workload workload;
  private final ProfileOptions options;
  private final ProfileEngine engine;
  private final ProfileFolder folder;
  private final Progress progress;
  private final Cleanup cleanup;

  /** Ctrl-C ends the running process before the clean-up reaches the folder. */
  ProfileLauncher(
      Workload workload,
      ProfileOptions options,
      ProfileEngine engine,
      ProfileFolder folder,
      Progress progress,
      Cleanup cleanup) {
    this.workload = workload;
    this.options = options;
    this.engine = engine;
    this.folder = folder;
    this.progress = progress;
    this.cleanup = cleanup;
  }

  void unprofiled(ProfileStage stage) {
    timed(stage, orders(stage, "none"), engine.command(), Map.of());
  }

  void underNsys(NsysTool nsys) {
    ProfileStage stage = ProfileStage.PROFILED;
    // Only this user can read it, and nothing leaves it before it has been cleaned.
    Path scratch = cleanup.temporaryFolder("stepline-nsys-");
    ObjectNode orders = orders(stage, "nsys").put("layerwise_nvtx", options.layerwiseNvtx());
    timed(stage, orders, nsys.around(engine.command(), scratch), Map.of());
    if (!Files.exists(scratch.resolve(NsysTool.EXPORT))) {
      throw new BadInputException("nsys wrote no export (see " + log(stage) + ")");
    }
    NsysScrub.clean(scratch.resolve(NsysTool.EXPORT), options.variables());
    try {
      for (String name :
          options.keepNsysReport()
              ? List.of(NsysTool.EXPORT, NsysTool.REPORT)
              : List.of(NsysTool.EXPORT)) {
        Files.move(scratch.resolve(name), folder.of(stage).resolve(name));
      }
    } catch (IOException e) {
      throw BadInputException.of(folder.of(stage), e);
    }
  }

  void underCollector(Path library, StageRecords baseline) {
    ProfileStage stage = ProfileStage.PROFILED;
    List<MarkedStep> captured =
        baseline.steps().stream().filter(step -> step.rank() == 0 && !step.warmup()).toList();
    ObjectNode orders = orders(stage, "collector");
    orders.putArray("capture").add(captured.get(0).step()).add(captured.size());
    Map<String, String> variables =
        Map.of(
            TracerTool.INJECTION,
            library.toString(),
            "STEPLINE_FILE",
            folder.of(stage).resolve(CAPTURE).toAbsolutePath().toString(),
            "STEPLINE_ENGINE",
            UUID.randomUUID().toString(),
            "STEPLINE_BUFFER_BYTES",
            BUFFER_BYTES);
    timed(stage, orders, engine.command(), variables);
  }

  /** Null steps are all of the repeat's. */
  void underTracer(TracerTool tracer, int repeat, @Nullable List<Integer> steps) {
    ProfileStage stage = ProfileStage.TRACED;
    Path traced = folder.of(stage);
    Map<String, String> variables = new HashMap<>(tracer.variables(traced, options.spinlocks()));
    variables.put("STEPLINE_NO_GRAPHS", "1");
    variables.putAll(options.tracerVariables());
    ObjectNode orders =
        orders(stage, "spinlock").put("step_sync", true).put("trace_repeat", repeat);
    orders.putPOJO("trace_steps", steps);
    int total = steps == null ? 0 : steps.size();
    for (int pass = 0; options.spinlocks() && pass < 2; pass++) {
      Map<String, String> own = new HashMap<>(variables);
      own.put(TracerTool.INJECTION, tracer.spinlockTool().toString());
      own.put("SPINLOCK_PHASE", String.valueOf(pass));
      run(traced.resolve("spinlock_phase" + pass), orders, engine.command(), own, total, null);
    }
    if (options.spinlocks() && !Files.exists(TracerTool.spinlockList(traced))) {
      throw new BadInputException(
          "the spinlock passes wrote no " + TracerTool.spinlockList(traced));
    }
    run(traced, orders.put("instrument", "tracer"), engine.command(), variables, total, null);
  }

  void postProcess(Path program) {
    Path traced = folder.of(ProfileStage.TRACED);
    List<String> command =
        List.of(program.toString(), traced.resolve(TracerTool.TRACES).toAbsolutePath().toString());
    try (ChildProcess child = start(command, Map.of(), traced.resolve("post_process.log"))) {
      child.succeed(options.stageLimit(), () -> {});
    }
  }

  private void timed(
      ProfileStage stage, ObjectNode orders, List<String> command, Map<String, String> variables) {
    run(
        folder.of(stage),
        orders,
        command,
        variables,
        workload.repeats(),
        ProfileWatch.hostSampler());
  }

  private void run(
      Path place,
      ObjectNode orders,
      List<String> command,
      Map<String, String> variables,
      int total,
      @Nullable GpuSampler sampler) {
    String name = place.getFileName().toString();
    Path log = place.resolve(name + ".log");
    Path ordersFile = place.resolve("orders.json").toAbsolutePath();
    Map<String, String> own = new HashMap<>(variables);
    own.put("STEPLINE_STAGE", ordersFile.toString());
    try (ProfileWatch watch = new ProfileWatch(place, progress.start(name, total), sampler)) {
      Files.createDirectories(place);
      JsonFiles.write(ordersFile, orders);
      try (ChildProcess child = start(command, own, log)) {
        child.succeed(options.stageLimit(), watch);
      }
    } catch (IOException e) {
      throw BadInputException.of(place, e);
    }
    Path steps = place.resolve(orders.path("steps_file").asText());
    if (!Files.exists(steps)) {
      throw new BadInputException(
          "the program marked no step with stepline.step, or has an older plugin (see "
              + log
              + ")");
    } else if (!Files.exists(place.resolve(StageRecords.METRICS))) {
      throw new BadInputException(
          "the program ended before its steps were written, as os._exit does (see " + log + ")");
    }
    MarkedStep.joinRanks(steps);
  }

  private ChildProcess start(List<String> command, Map<String, String> own, Path log) {
    Map<String, String> variables = new HashMap<>(options.variables());
    OURS.forEach(variables::remove);
    // Sets of strings then iterate alike in every process.
    variables.putIfAbsent("PYTHONHASHSEED", "0");
    variables.put("PYTHONUNBUFFERED", "1");
    variables.putAll(own);
    return cleanup.open(() -> new ChildProcess(command, variables, log));
  }

  private ObjectNode orders(ProfileStage stage, String instrument) {
    ObjectNode orders =
        JsonFiles.versioned()
            .put("instrument", instrument)
            .put("steps_file", stage.stepsFile())
            .put("repeats", workload.repeats())
            .put("step_sync", options.stepSync())
            .put("gc_between_repeats", options.gcBetweenRepeats());
    if (workload.isVllm()) {
      orders.set("vllm", engine.orders(stage));
    }
    return orders;
  }

  private Path log(ProfileStage stage) {
    return folder.of(stage).resolve(stage.key() + ".log");
  }
}
