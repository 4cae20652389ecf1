package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.LaunchSequence;
import dev.stepline.producers.profile.MarkedStep;
import dev.stepline.producers.profile.NsysTool;
import dev.stepline.producers.profile.StageRecords;
import dev.stepline.producers.profile.TraceChoice;
import dev.stepline.producers.profile.TracePlan;
import dev.stepline.producers.profile.TracerTool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Takes a profile through its stages, and checks each against the first. */
final class ProfileStages {
  private static final String POST_PROCESS = "post_process";

  private final ProfileOptions options;
  private final ProfileEngine engine;
  private final ProfileFolder folder;
  private final ProfileLauncher launcher;
  private final ProfileTools tools;
  private final Consumer<String> messages;

  private final List<ProfileResult.Stage> done = new ArrayList<>();
  private final Set<String> notes = new LinkedHashSet<>();
  private Map<Long, LaunchSequence> sequences = Map.of();
  private @Nullable StageRecords first;
  private @Nullable Boolean sameOutputs;
  private @Nullable TracePlan plan;

  ProfileStages(
      ProfileOptions options,
      ProfileEngine engine,
      ProfileFolder folder,
      ProfileLauncher launcher,
      ProfileTools tools,
      Consumer<String> messages) {
    this.options = options;
    this.engine = engine;
    this.folder = folder;
    this.launcher = launcher;
    this.tools = tools;
    this.messages = messages;
  }

  /** What a finished stage must have been run with, besides the workload, to be used again. */
  static ObjectNode settings(ProfileStage stage, ProfileOptions options) {
    ObjectNode settings =
        JsonFiles.MAPPER
            .createObjectNode()
            .put("step_sync", options.stepSync())
            .put("gc_between_repeats", options.gcBetweenRepeats());
    TraceChoice choice = options.traceSteps();
    if (stage == ProfileStage.PROFILED) {
      settings.put("layerwise_nvtx", options.layerwiseNvtx());
      settings.put("keep_nsys_rep", options.keepNsysReport());
    } else if (stage == ProfileStage.TRACED && choice != null) {
      settings.put("trace_steps", choice.text()).put("trace_repeat", options.traceRepeat());
      settings.put("spinlocks", options.spinlocks());
      settings.putPOJO("tracer_variables", options.tracerVariables());
    }
    return JsonFiles.asRead(settings);
  }

  /** The result has no run yet. */
  ProfileResult run(List<ProfileStage> stages) {
    for (ProfileStage stage : stages) {
      attempt(stage.key(), () -> take(stage));
    }
    TracerTool tracer = tools.tracer();
    if (stages.contains(ProfileStage.TRACED)) {
      attempt(POST_PROCESS, () -> postProcess(tracer));
    }
    ObjectNode manifest = folder.manifest();
    manifest.putPOJO("notes", notes);
    manifest
        .putObject("same_steps")
        .put("stages", stages.size())
        .put("steps", done.get(0).steps())
        .put("same_outputs", sameOutputs);
    return new ProfileResult(
        manifest.path("run_name").asText(),
        folder.path(),
        List.copyOf(done),
        sameOutputs,
        plan,
        null,
        List.copyOf(notes),
        null);
  }

  private static void attempt(String name, Runnable work) {
    try {
      work.run();
    } catch (BadInputException e) {
      throw new BadInputException("stage " + name + " failed: " + e.getMessage(), e);
    }
  }

  private void take(ProfileStage stage) {
    if (stage == ProfileStage.TRACED && stage.isWanted(options)) {
      makePlan();
    }
    StageRecords records = earlier(stage);
    boolean reused = records != null;
    if (records == null) {
      messages.accept(stage.key() + ": running");
      folder.begin(stage, settings(stage, options));
      folder.timed(stage.key(), () -> launch(stage));
      folder.mark(stage, ProfileFolder.Mark.FINISHED);
      records = check(stage);
    }
    folder.mark(stage, ProfileFolder.Mark.PASSED);
    if (first == null) {
      first = records;
      describe(records);
    }
    report(stage.key(), (long) records.steps().size() / records.ranks(), reused);
  }

  /** One that ran to its end but failed a check may pass now, as with other outputs allowed. */
  private @Nullable StageRecords earlier(ProfileStage stage) {
    if (folder.hasPassed(stage)) {
      return check(stage);
    } else if (!folder.hasFinished(stage)
        || !folder.settings(stage).equals(settings(stage, options))) {
      return null;
    }
    try {
      return check(stage);
    } catch (BadInputException stillWrong) {
      return null;
    }
  }

  private void launch(ProfileStage stage) {
    NsysTool nsys = tools.nsys();
    TracerTool tracer = tools.tracer();
    if (stage == ProfileStage.TRACED) {
      TraceChoice choice = requireNonNull(options.traceSteps());
      List<Integer> listed = choice.numbers().isEmpty() ? null : choice.numbers();
      launcher.underTracer(
          requireNonNull(tracer), traceRepeat(), plan == null ? listed : plan.steps());
    } else if (stage != ProfileStage.PROFILED) {
      launcher.unprofiled(stage);
    } else if (nsys != null) {
      launcher.underNsys(nsys);
    } else {
      launcher.underCollector(requireNonNull(tools.collector()), requireNonNull(first));
    }
  }

  private StageRecords check(ProfileStage stage) {
    StageRecords records = StageRecords.read(folder.of(stage), stage.stepsFile());
    if (records.steps().stream().allMatch(MarkedStep::warmup)) {
      throw new BadInputException("the program marked no step after its warm-up");
    } else if (!records.steps().get(0).warmup()) {
      throw new BadInputException("the program marked no step in its first repeat");
    }
    if (first != null) {
      records.requireSameSteps(first);
      compareOutputs(stage, records, first);
    }
    if (stage == ProfileStage.PROFILED) {
      sequences = ProfileKernels.read(folder.of(stage), records);
    } else if (stage == ProfileStage.BASELINE_AFTER && first != null) {
      noteDrift(records.slowdownFrom(first));
    } else if (stage == ProfileStage.TRACED) {
      checkTraced(records);
    }
    return records;
  }

  private void compareOutputs(ProfileStage stage, StageRecords records, StageRecords reference) {
    Boolean same = records.hasSameOutputs(reference);
    if (Boolean.FALSE.equals(same)) {
      // Graphs pad the batch, which can change the rounding.
      boolean expected = stage == ProfileStage.TRACED && engine.tracesWithoutGraphs();
      if (!expected && !options.allowOtherOutputs() && !folder.hasPassed(stage)) {
        throw new BadInputException(
            "its steps have the shapes of "
                + reference.stage()
                + ", but its output tokens differ; --allow-other-outputs accepts that");
      }
      notes.add(
          "The "
              + stage.key()
              + " stage gave other output tokens than "
              + reference.stage()
              + ", so kernels that depend on the data may differ.");
    }
    sameOutputs = Boolean.FALSE.equals(sameOutputs) ? sameOutputs : same;
  }

  private void noteDrift(double share) {
    folder.manifest().put("baseline_drift_pct", 100 * share);
    notes.add(
        "In the second baseline the median step took "
            + Text.percent(Math.abs(share))
            + (share < 0 ? " less" : " more")
            + " time than in the first.");
  }

  private void checkTraced(StageRecords records) {
    List<MarkedStep> traced = records.steps().stream().filter(MarkedStep::traced).toList();
    TraceChoice choice = options.traceSteps();
    if (first == null && choice != null) {
      // With no timed stage, only now is it known which steps there are.
      TracePlan.of(choice, traceRepeat(), records, sequences);
    }
    if (traced.stream().allMatch(step -> requireNonNullElse(step.kernels(), 0L) == 0)) {
      throw new BadInputException(
          "the tracer saw no kernel in the chosen steps, as when they replay CUDA graphs");
    }
    ObjectNode manifest = folder.manifest().put("trace_repeat", traced.get(0).repeat());
    traced.stream().map(MarkedStep::stepInRepeat).forEach(manifest.putArray("trace_steps")::add);
  }

  private int traceRepeat() {
    return requireNonNullElse(options.traceRepeat(), 1);
  }

  private void makePlan() {
    TraceChoice choice = requireNonNull(options.traceSteps());
    if (engine.tracesWithoutGraphs()) {
      notes.add(
          "The tracer does not see CUDA graphs, so they were off in its stage alone. Graphs pad the batch, so launch sizes may differ from the timed ones.");
    }
    if (first == null) {
      return;
    } else if (first.ranks() > 1) {
      throw new BadInputException("the tracer would stall the other ranks; add --timing-only");
    }
    TracePlan made = TracePlan.of(choice, traceRepeat(), first, sequences);
    plan = made;
    notes.addAll(made.notes());
    ObjectNode json = folder.manifest().putObject("trace_plan").put("rule", choice.text());
    ArrayNode contexts = json.putArray("context_lengths");
    ArrayNode selected = json.putArray("selected");
    ArrayNode picks = json.putArray("picks");
    for (TracePlan.Pick pick : made.picks()) {
      MarkedStep step = pick.step();
      contexts.add(step.contextTokens());
      selected.addArray().add(step.repeat()).add(step.stepInRepeat());
      picks
          .addObject()
          .put("step", step.step())
          .put("step_in_repeat", step.stepInRepeat())
          .put("kind", step.kind())
          .put("kernels", pick.kernels())
          .put("reason", pick.reason())
          .putPOJO("represents", pick.represents());
      warnOfTwin(step);
    }
    messages.accept(
        "plan: "
            + Text.count(made.picks().size(), "step")
            + " of repeat "
            + made.repeat()
            + " to trace: "
            + made.steps());
  }

  private void warnOfTwin(MarkedStep step) {
    LaunchSequence twin = sequences.get(step.step());
    if (twin == null && !sequences.isEmpty()) {
      notes.add("Warm-up is not timed, so the steps traced in it align with nothing.");
    } else if (twin != null && twin.inGraphs() > 0 && !engine.tracesWithoutGraphs()) {
      String warning =
          "The chosen steps replay CUDA graphs, which the tracer does not see. The program should launch their kernels itself when STEPLINE_NO_GRAPHS is set.";
      if (notes.add(warning)) {
        messages.accept(warning);
      }
    }
  }

  private void postProcess(@Nullable TracerTool tracer) {
    if (folder.isMarked(ProfileStage.TRACED, ProfileFolder.Mark.POST_PROCESSED)) {
      report(POST_PROCESS, null, true);
      return;
    }
    Path program = tracer == null ? null : tracer.postProcessor().orElse(null);
    if (program == null) {
      notes.add(
          "The tracer has no post-traces-processing beside it. Stepline reads raw traces, but a simulator needs them processed.");
      return;
    }
    messages.accept(POST_PROCESS + ": running");
    folder.mark(ProfileStage.TRACED, ProfileFolder.Mark.POST_PROCESS_BEGUN);
    folder.timed(POST_PROCESS, () -> launcher.postProcess(program));
    folder.mark(ProfileStage.TRACED, ProfileFolder.Mark.POST_PROCESSED);
    report(POST_PROCESS, null, false);
  }

  private void describe(StageRecords records) {
    for (String field : List.of("vllm_version", "gpu_name", "model_config")) {
      folder.manifest().set(field, records.metrics().get(field));
    }
    if (!records.metrics().path("marks_repeats").asBoolean()) {
      notes.add(
          "The program does not loop over stepline.repeats(), so it ran once in each stage, with its first step as warm-up, and each baseline is one sample.");
    }
  }

  private void report(String name, @Nullable Long steps, boolean reused) {
    done.add(new ProfileResult.Stage(name, folder.wallS(name), steps, reused));
    messages.accept(reused ? name + ": finished earlier" : doneIn(name, folder.wallS(name)));
  }

  static String doneIn(String name, double wallS) {
    return String.format(Locale.ROOT, "%s: done in %,.1f s", name, wallS);
  }
}
