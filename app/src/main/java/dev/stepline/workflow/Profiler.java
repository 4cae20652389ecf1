package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.cascade.WorkloadFolder;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.TraceChoice;
import dev.stepline.producers.profile.TracerTool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs one workload unprofiled, with its kernels timed, and under the instruction tracer, and
 * stores the three as one run. Called again after a failure, it goes on from the stage that failed.
 */
public final class Profiler {
  private static final String STORE = "store";
  private static final String ALIGNMENT = "trace_alignment.json";
  private static final DateTimeFormatter NAME =
      DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss-", Locale.ROOT).withZone(ZoneOffset.UTC);

  private final @Nullable KafkaAccess kafka;
  private final S3Options s3;
  private final Progress progress;
  private final Consumer<String> messages;

  /** With a broker in this process, the AWS SDK's own settings, and no reports. */
  public Profiler() {
    this(null, S3Options.DEFAULTS, Progress.NONE, message -> {});
  }

  /** Messages say when each stage starts and ends. */
  public Profiler(
      @Nullable KafkaAccess kafka, S3Options s3, Progress progress, Consumer<String> messages) {
    this.kafka = kafka;
    this.s3 = s3;
    this.progress = progress;
    this.messages = messages;
  }

  /** Force starts again from the first stage, and replaces a run that is there. */
  public ProfileResult profile(Workload workload, ProfileOptions options, Output output) {
    requireConsistent(workload, options, output);
    ProfileEngine engine = new ProfileEngine(workload, options);
    Path path = workFolder(options, output);
    ProfileFolder folder =
        new ProfileFolder(path, ProfileWorkloadJson.of(workload), output.force());
    List<ProfileStage> wanted =
        Arrays.stream(ProfileStage.values()).filter(stage -> stage.isWanted(options)).toList();
    wanted.forEach(
        stage -> folder.requireSameSettings(stage, ProfileStages.settings(stage, options)));
    Set<ProfileStage> pending =
        wanted.stream().filter(stage -> !folder.hasPassed(stage)).collect(Collectors.toSet());
    List<ProfileStage> stages =
        Arrays.stream(ProfileStage.values())
            .filter(stage -> pending.contains(stage) || folder.hasPassed(stage))
            .toList();
    // A run that this folder made may be replaced by one with more stages.
    boolean replaces =
        output.force()
            || (!pending.isEmpty() && isStoredAt(folder, output))
            || isRedone(folder, output);
    requireReachable(options, output, replaces, path);
    if (!pending.isEmpty()) {
      requireNoEarlierTraces(output, path);
    }
    try (Cleanup cleanup = new Cleanup()) {
      Path scratch = cleanup.temporaryFolder("stepline-profile-");
      ProfileTools tools = ProfileTools.find(workload, options, pending, path, scratch);
      if (tools.tracer() == null && needsPostProcessor(folder, options)) {
        tools = new ProfileTools(tools.nsys(), tools.collector(), TracerTool.at(options.tracer()));
      }
      cleanup.onClose(folder);
      folder.take(output.force());
      boolean collected = false;
      try {
        begin(folder, workload, options, engine, stages);
        if (replaces) {
          claim(folder, output);
        }
        var launcher = new ProfileLauncher(workload, options, engine, folder, progress, cleanup);
        ProfileResult result =
            new ProfileStages(options, engine, folder, launcher, tools, messages).run(stages);
        collected = true;
        folder.save("completed", null);
        return options.collectOnly()
            ? result
            : store(result, folder, new Output(output.location(), replaces, output.recording()));
      } catch (BadInputException e) {
        throw failure(folder, collected, e);
      }
    }
  }

  /** The next try may then replace the run too, without a force that would start again. */
  private static void claim(ProfileFolder folder, Output output) {
    folder.manifest().put("stored_at", placeOf(output));
    if (isAt(folder.path(), output)) {
      folder.dropRun();
    }
  }

  /** Stages that are all collected stay readable as an input, though storing them failed. */
  private static BadInputException failure(
      ProfileFolder folder, boolean collected, BadInputException cause) {
    folder.save(
        collected ? "completed" : "failed",
        Cleanup.isExiting() ? "interrupted" : cause.getMessage());
    return folder.hasFinishedAny()
        ? new BadInputException(
            cause.getMessage() + "; finished stages are kept, and the next try resumes", cause)
        : cause;
  }

  private static void requireConsistent(Workload workload, ProfileOptions options, Output output) {
    Integer repeat = options.traceRepeat();
    TraceChoice choice = options.traceSteps();
    if (repeat != null && (repeat < 0 || repeat >= workload.repeats())) {
      throw new BadInputException("--trace-repeat must be from 0 to " + (workload.repeats() - 1));
    } else if (choice != null
        && choice.rule() == TraceChoice.Rule.CONTEXTS
        && !options.baseline()
        && !options.profiled()) {
      throw new BadInputException("context lengths are known only from a timed stage");
    } else if (Storage.isS3(output.location()) && options.keepNsysReport()) {
      throw new BadInputException(
          "--keep-nsys-rep does not go with S3: a report cannot be checked for tokens");
    } else if (Storage.isS3(output.location()) && options.collectOnly()) {
      throw new BadInputException("--collect-only needs a folder for --out");
    }
    // It checks the name.
    inputs(Path.of("."), options.name());
  }

  private static Path workFolder(ProfileOptions options, Output output) {
    Path given = options.workFolder();
    if (given != null) {
      return given;
    }
    return Storage.isS3(output.location())
        ? Path.of("runs", "profile-" + Digests.idOf(output.location().replaceFirst("/+$", ""), 4))
        : Path.of(output.location());
  }

  private static boolean isAt(Path folder, Output output) {
    return !Storage.isS3(output.location())
        && folder
            .toAbsolutePath()
            .normalize()
            .equals(Path.of(output.location()).toAbsolutePath().normalize());
  }

  private static boolean isStoredAt(ProfileFolder folder, Output output) {
    return folder.manifest().path("stored_at").asText().equals(placeOf(output));
  }

  /** An earlier call began to store its run there, or to add a stage to it, and did not finish. */
  private static boolean isRedone(ProfileFolder folder, Output output) {
    return isStoredAt(folder, output) && !folder.manifest().path("stored").asBoolean();
  }

  private static String placeOf(Output output) {
    return Storage.isS3(output.location())
        ? output.location().replaceFirst("/+$", "")
        : Path.of(output.location()).toAbsolutePath().normalize().toString();
  }

  /** Its post-processor failed or was cut off, and is tried again. */
  private static boolean needsPostProcessor(ProfileFolder folder, ProfileOptions options) {
    return options.traceSteps() != null
        && folder.isMarked(ProfileStage.TRACED, ProfileFolder.Mark.POST_PROCESS_BEGUN)
        && !folder.isMarked(ProfileStage.TRACED, ProfileFolder.Mark.POST_PROCESSED);
  }

  /** Hours of GPU time must not end at a bucket or a broker that was never going to answer. */
  private void requireReachable(
      ProfileOptions options, Output output, boolean replaces, Path work) {
    try (Cleanup cleanup = new Cleanup()) {
      Storage storage = cleanup.open(() -> Storage.at(output.location(), s3));
      RunFolder.requireVacant(storage, replaces);
      ReplayFolder.requireNone(storage);
      storage.tryWriting();
      cleanup.open(() -> Storage.at(work.toString(), s3)).tryWriting();
      if (kafka != null && !options.collectOnly()) {
        Cluster.open(kafka, cleanup);
      }
    }
  }

  /** They would not fit the new stages, and are not this profile's to delete. */
  private void requireNoEarlierTraces(Output output, Path work) {
    List<String> inTheWay = new ArrayList<>();
    try (Storage stored = Storage.at(output.location(), s3);
        Storage own = Storage.at(work.toString(), s3)) {
      Stream.of(stored, own)
          .filter(storage -> storage.exists(WorkloadFolder.SIMULATION))
          .forEach(storage -> inTheWay.add(storage.locationOf(WorkloadFolder.SIMULATION)));
      String traced = ProfileStage.TRACED.key();
      if (!isAt(work, output) && stored.exists(traced + "/" + ProfileStage.TRACED.stepsFile())) {
        inTheWay.add(stored.locationOf(traced));
      }
    }
    if (!inTheWay.isEmpty()) {
      throw new BadInputException(
          inTheWay.get(0) + " is of an earlier run; move it away, or choose another --out");
    }
  }

  private static void begin(
      ProfileFolder folder,
      Workload workload,
      ProfileOptions options,
      ProfileEngine engine,
      List<ProfileStage> stages) {
    Arrays.stream(ProfileStage.values())
        .filter(stage -> !stages.contains(stage))
        .forEach(folder::setAside);
    ObjectNode manifest = folder.manifest().put("stored", false);
    if (options.name() != null || !manifest.has("run_name")) {
      String fresh = NAME.format(Instant.now()) + UUID.randomUUID().toString().substring(0, 6);
      manifest.put("run_name", requireNonNullElse(options.name(), fresh));
    }
    if (!stages.contains(ProfileStage.TRACED)) {
      manifest.putNull("trace_steps").putNull("trace_repeat").remove("trace_plan");
    }
    manifest.remove("alignment");
    manifest.withObjectProperty("stage_wall_s").remove(STORE);
    stages.stream().map(ProfileStage::key).forEach(manifest.putArray("phases")::add);
    manifest.put("package_version", Profiler.class.getPackage().getImplementationVersion());
    manifest.put("traced_timing_used", false);
    ObjectNode kwargs = manifest.withObjectProperty("effective_llm_kwargs");
    stages.stream()
        .filter(stage -> workload.isVllm() && !folder.hasPassed(stage))
        .forEach(stage -> kwargs.set(stage.key(), engine.llmKwargs(stage)));
    manifest.putPOJO("exec_mode_defaults_overridden", engine.overridden());
    manifest
        .putObject("runner_flags")
        .put("layerwise_nvtx", options.layerwiseNvtx())
        .put("no_step_sync", !options.stepSync())
        .put("gc_between_repeats", options.gcBetweenRepeats());
  }

  private ProfileResult store(ProfileResult collected, ProfileFolder folder, Output output) {
    messages.accept(STORE + ": running");
    folder.manifest().put("stored_at", placeOf(output));
    folder.save("completed", null);
    Stepline stepline = new Stepline(kafka, s3, progress);
    AtomicReference<Stepline.StoredRun> run = new AtomicReference<>();
    folder.timed(
        STORE, () -> run.set(stepline.run(inputs(folder.path(), collected.name()), output)));
    ProfileResult.Coverage coverage =
        folder.hasPassed(ProfileStage.TRACED) && folder.hasPassed(ProfileStage.PROFILED)
            ? coverageAt(output)
            : null;
    if (coverage != null) {
      folder
          .manifest()
          .putObject("alignment")
          .put("traced", coverage.traced())
          .put("timed", coverage.timed())
          .put("aligned", coverage.aligned())
          .put("share", coverage.share())
          .put("poor", coverage.isPoor());
    }
    folder.manifest().put("stored", true);
    folder.save("completed", null);
    messages.accept(ProfileStages.doneIn(STORE, folder.wallS(STORE)));
    List<ProfileResult.Stage> stages = new ArrayList<>(collected.stages());
    stages.add(new ProfileResult.Stage(STORE, folder.wallS(STORE), null, false));
    return new ProfileResult(
        collected.name(),
        collected.folder(),
        List.copyOf(stages),
        collected.sameOutputs(),
        collected.plan(),
        coverage,
        collected.notes(),
        run.get());
  }

  private ProfileResult.Coverage coverageAt(Output output) {
    try (Storage storage = Storage.at(output.location(), s3);
        InputStream in = storage.open(ALIGNMENT)) {
      JsonNode steps = JsonFiles.MAPPER.readTree(in).path("steps");
      ToLongFunction<String> total =
          name -> steps.valueStream().mapToLong(step -> step.path(name).asLong()).sum();
      return new ProfileResult.Coverage(
          total.applyAsLong("n_tracer"),
          total.applyAsLong("n_timeline"),
          total.applyAsLong("matched"));
    } catch (IOException e) {
      throw BadInputException.of(output.location() + "/" + ALIGNMENT, e);
    }
  }

  private static Inputs inputs(Path folder, @Nullable String name) {
    return new Inputs(
        List.of(folder.toString()), List.of(), ImportOptions.defaults(), name, Inputs.ALL_SEGMENTS);
  }
}
