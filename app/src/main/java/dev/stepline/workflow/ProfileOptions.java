package dev.stepline.workflow;

import dev.stepline.producers.profile.TraceChoice;
import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * How a workload is profiled.
 *
 * @param name the run's name; null for the time of its start
 * @param baseline whether the unprofiled stage runs
 * @param profiled whether kernels are timed
 * @param interleave whether the baseline runs again after that, to show drift
 * @param traceSteps null for timing only
 * @param traceRepeat null for the first after the warm-up
 * @param stepSync whether each timed step waits for the GPU before and after
 * @param gcBetweenRepeats whether Python's garbage is collected before each repeat
 * @param layerwiseNvtx whether each PyTorch module is marked for nsys
 * @param keepNsysReport whether the {@code .nsys-rep} is kept beside its export
 * @param spinlocks whether two more passes find spin loops for the tracer to mark
 * @param allowOtherOutputs whether stages may give different tokens in the same steps
 * @param collectOnly whether it ends with the stages' files, and makes no run of them
 * @param python the program that has vLLM
 * @param nsys its name or path; null for {@code nsys} on the PATH, or else the collector
 * @param collector Stepline's collector, to use in place of nsys
 * @param tracer Accel-Sim's {@code tracer_tool.so}, or a folder above it
 * @param tracerVariables settings of the tracer's, which replace ours
 * @param workFolder where stages write; null for the output, or under {@code runs} if that is S3
 * @param stageLimit after which a process is ended; null for never
 * @param leastFreeBytes the disk space to insist on; null for 1 GB, or 20 GB with tracing
 * @param variables the stages' environment
 */
public record ProfileOptions(
    @Nullable String name,
    boolean baseline,
    boolean profiled,
    boolean interleave,
    @Nullable TraceChoice traceSteps,
    @Nullable Integer traceRepeat,
    boolean stepSync,
    boolean gcBetweenRepeats,
    boolean layerwiseNvtx,
    boolean keepNsysReport,
    boolean spinlocks,
    boolean allowOtherOutputs,
    boolean collectOnly,
    String python,
    @Nullable String nsys,
    @Nullable Path collector,
    Path tracer,
    Map<String, String> tracerVariables,
    @Nullable Path workFolder,
    @Nullable Duration stageLimit,
    @Nullable Long leastFreeBytes,
    Map<String, String> variables) {

  public ProfileOptions {
    tracerVariables = Collections.unmodifiableMap(new TreeMap<>(tracerVariables));
    variables = Map.copyOf(variables);
    if (!baseline && !profiled && traceSteps == null) {
      throw new BadInputException("no stage is left to run");
    } else if (nsys != null && collector != null) {
      throw new BadInputException("give --nsys or --collector, not both");
    } else if (interleave && !(baseline && profiled)) {
      throw new BadInputException("--interleave needs the baseline and profiled stages");
    } else if (traceSteps != null && traceSteps.needsKernels() && !profiled) {
      throw new BadInputException(
          "a plan needs the profiled stage; list --trace-steps, or add --timing-only");
    }
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Holds the defaults: all three stages, and a plan. */
  public static final class Builder {
    private @Nullable String name;
    private boolean baseline = true;
    private boolean profiled = true;
    private boolean interleave;
    private @Nullable TraceChoice traceSteps = TraceChoice.PLAN;
    private @Nullable Integer traceRepeat;
    private boolean stepSync = true;
    private boolean gcBetweenRepeats = true;
    private boolean layerwiseNvtx;
    private boolean keepNsysReport;
    private boolean spinlocks;
    private boolean allowOtherOutputs;
    private boolean collectOnly;
    private String python = "python3";
    private @Nullable String nsys;
    private @Nullable Path collector;
    private Path tracer = Path.of("/opt/accel-sim-framework");
    private Map<String, String> tracerVariables = Map.of();
    private @Nullable Path workFolder;
    private @Nullable Duration stageLimit;
    private @Nullable Long leastFreeBytes;
    private Map<String, String> variables = System.getenv();

    public Builder name(@Nullable String value) {
      name = value;
      return this;
    }

    public Builder baseline(boolean value) {
      baseline = value;
      return this;
    }

    public Builder profiled(boolean value) {
      profiled = value;
      return this;
    }

    public Builder interleave(boolean value) {
      interleave = value;
      return this;
    }

    public Builder traceSteps(@Nullable TraceChoice value) {
      traceSteps = value;
      return this;
    }

    public Builder traceRepeat(@Nullable Integer value) {
      traceRepeat = value;
      return this;
    }

    public Builder stepSync(boolean value) {
      stepSync = value;
      return this;
    }

    public Builder gcBetweenRepeats(boolean value) {
      gcBetweenRepeats = value;
      return this;
    }

    public Builder layerwiseNvtx(boolean value) {
      layerwiseNvtx = value;
      return this;
    }

    public Builder keepNsysReport(boolean value) {
      keepNsysReport = value;
      return this;
    }

    public Builder spinlocks(boolean value) {
      spinlocks = value;
      return this;
    }

    public Builder allowOtherOutputs(boolean value) {
      allowOtherOutputs = value;
      return this;
    }

    public Builder collectOnly(boolean value) {
      collectOnly = value;
      return this;
    }

    public Builder python(String value) {
      python = value;
      return this;
    }

    public Builder nsys(@Nullable String value) {
      nsys = value;
      return this;
    }

    public Builder collector(@Nullable Path value) {
      collector = value;
      return this;
    }

    public Builder tracer(Path value) {
      tracer = value;
      return this;
    }

    public Builder tracerVariables(Map<String, String> value) {
      tracerVariables = value;
      return this;
    }

    public Builder workFolder(@Nullable Path value) {
      workFolder = value;
      return this;
    }

    public Builder stageLimit(@Nullable Duration value) {
      stageLimit = value;
      return this;
    }

    public Builder leastFreeBytes(@Nullable Long value) {
      leastFreeBytes = value;
      return this;
    }

    public Builder variables(Map<String, String> value) {
      variables = value;
      return this;
    }

    public ProfileOptions build() {
      return new ProfileOptions(
          name,
          baseline,
          profiled,
          interleave,
          traceSteps,
          traceRepeat,
          stepSync,
          gcBetweenRepeats,
          layerwiseNvtx,
          keepNsysReport,
          spinlocks,
          allowOtherOutputs,
          collectOnly,
          python,
          nsys,
          collector,
          tracer,
          tracerVariables,
          workFolder,
          stageLimit,
          leastFreeBytes,
          variables);
    }
  }
}
