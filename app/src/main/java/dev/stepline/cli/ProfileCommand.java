package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.profile.TraceChoice;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.ProfileOptions;
import dev.stepline.workflow.ProfileResult;
import dev.stepline.workflow.Profiler;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "profile",
    description = {
      "Run one workload unprofiled, with its kernels timed, and under NVBit, to one run.",
      "After a failure, the same command resumes."
    })
final class ProfileCommand extends Subcommand {
  private static final List<String> PHASES = List.of("baseline", "profiled", "none");

  @Option(
      names = "--out",
      required = true,
      paramLabel = "OUT",
      description = "A folder or s3://bucket/prefix.")
  private String out = "";

  @Mixin private ProfileWorkloadFlags workload = new ProfileWorkloadFlags();

  @Option(names = "--timing-only", description = "Trace no instructions.")
  private boolean timingOnly;

  @Option(
      names = "--trace-steps",
      paramLabel = "STEPS",
      description =
          "plan (the default), plan:sizes, all, steps of the repeat such as 0,2,10, or context:8,16.")
  private @Nullable String traceSteps;

  @Option(
      names = "--trace-repeat",
      paramLabel = "N",
      description = "Default: 1, the first after the warm-up.")
  private @Nullable Integer traceRepeat;

  @Option(
      names = "--phases",
      split = ",",
      paramLabel = "STAGE",
      description = "The timed stages: baseline, profiled or none. Default: both.")
  private List<String> phases = new ArrayList<>();

  @Option(
      names = "--interleave",
      description = "Run the baseline again after the profiled stage, and report the drift.")
  private boolean interleave;

  @Option(names = "--no-step-sync", description = "Do not wait for the GPU round each timed step.")
  private boolean noStepSync;

  @Option(
      names = "--no-gc-between-repeats",
      description = "Do not collect Python's garbage before each repeat.")
  private boolean noGc;

  @Option(
      names = "--allow-other-outputs",
      description = "Accept stages whose steps agree but whose output tokens do not.")
  private boolean allowOtherOutputs;

  @Option(
      names = "--python",
      paramLabel = "PROGRAM",
      description = "The Python that has vLLM and the plugin. Default: python3.")
  private String python = "python3";

  @Option(
      names = "--nsys",
      paramLabel = "PROGRAM",
      description =
          "Nsight Systems. Default: nsys on the PATH, else the collector in CUDA_INJECTION64_PATH.")
  private @Nullable String nsys;

  @Option(
      names = "--collector",
      paramLabel = "FILE",
      description = "Time kernels with this libstepline_collector.so.")
  private @Nullable Path collector;

  @Option(
      names = "--layerwise-nvtx",
      description = "Mark each PyTorch module for nsys. Eager only.")
  private boolean layerwiseNvtx;

  @Option(names = "--keep-nsys-rep", description = "Keep nsys's report beside its export.")
  private boolean keepNsysReport;

  @Option(
      names = "--tracer",
      paramLabel = "PATH",
      description = "Accel-Sim's folder, or its tracer_tool.so. Default: /opt/accel-sim-framework.")
  private @Nullable Path tracer;

  @Option(
      names = "--tracer-env",
      paramLabel = "NAME=VALUE",
      description = "A setting of the tracer's.")
  private Map<String, String> tracerVariables = new LinkedHashMap<>();

  @Option(
      names = "--spinlocks",
      description = "First find spin loops in two more passes, as Accel-Sim's simulator wants.")
  private boolean spinlocks;

  @Option(names = "--name", paramLabel = "NAME", description = "The run's name. Default: the time.")
  private @Nullable String name;

  @Option(
      names = "--work-dir",
      paramLabel = "DIR",
      description = "Where stages write. Default: OUT, or under runs for S3.")
  private @Nullable Path workFolder;

  @Option(
      names = "--min-free-gb",
      paramLabel = "GB",
      description = "The disk space to start with. Default: 20, or 1 with no tracing.")
  private @Nullable Double leastFreeGb;

  @Option(
      names = "--stage-limit",
      paramLabel = "TIME",
      description = "End a stage that takes longer, such as 4h.")
  private @Nullable Duration stageLimit;

  @Option(
      names = "--collect-only",
      description = "End with the stages' files, for stepline run on another machine.")
  private boolean collectOnly;

  @Option(names = "--force", description = "Start again, and replace a run that is at OUT.")
  private boolean force;

  @Option(names = "--json", description = "Print profile.json.")
  private boolean json;

  @Mixin private KafkaFlags kafka = new KafkaFlags();
  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    ProfileResult result =
        new Profiler(kafka.access(), s3.options(), new ProgressBars(main.err()), main::log)
            .profile(workload.workload(), options(), new Output(out, force));
    ProfilePrinter printer = new ProfilePrinter(result, main.out());
    if (json) {
      printer.json();
      result.notes().forEach(main::note);
    } else {
      printer.text();
    }
    ProfileResult.Coverage coverage = result.coverage();
    main.gate(coverage == null || !coverage.isPoor());
  }

  private ProfileOptions options() {
    if (timingOnly && (traceSteps != null || traceRepeat != null || spinlocks)) {
      throw new BadInputException(
          "--timing-only does not go with --trace-steps, --trace-repeat or --spinlocks");
    } else if (!PHASES.containsAll(phases)) {
      throw new BadInputException("--phases takes baseline, profiled or none");
    }
    ProfileOptions.Builder options =
        ProfileOptions.builder()
            .name(name)
            .baseline(phases.isEmpty() || phases.contains("baseline"))
            .profiled(phases.isEmpty() || phases.contains("profiled"))
            .interleave(interleave)
            .traceSteps(
                timingOnly ? null : TraceChoice.parse(requireNonNullElse(traceSteps, "plan")))
            .traceRepeat(traceRepeat)
            .stepSync(!noStepSync)
            .gcBetweenRepeats(!noGc)
            .layerwiseNvtx(layerwiseNvtx)
            .keepNsysReport(keepNsysReport)
            .spinlocks(spinlocks)
            .allowOtherOutputs(allowOtherOutputs)
            .collectOnly(collectOnly)
            .python(python)
            .nsys(nsys)
            .collector(collector)
            .tracerVariables(tracerVariables)
            .workFolder(workFolder)
            .stageLimit(stageLimit)
            .leastFreeBytes(leastFreeGb == null ? null : Math.round(leastFreeGb * 1e9));
    return (tracer == null ? options : options.tracer(tracer)).build();
  }
}
