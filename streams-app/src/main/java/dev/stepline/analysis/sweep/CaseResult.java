package dev.stepline.analysis.sweep;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What became of a case.
 *
 * @param reason why it was skipped, or how its result was wrong
 * @param machine null if the harness never said
 * @param error against the PyTorch version, as a share of the output's norm; null if not checked
 * @param wallNs of each iteration, on the host's clock, with the profiler on and a sync at its end
 */
public record CaseResult(
    SweepCase sweepCase,
    Status status,
    @Nullable String reason,
    Timing timing,
    @Nullable Machine machine,
    @Nullable Double error,
    List<Long> wallNs) {

  /** Only a case that is {@code MEASURED} has a trace and times. */
  public enum Status {
    MEASURED,
    /** It ran, but its output is not that of the PyTorch version. */
    WRONG,
    MISSING_LIBRARY,
    UNSUPPORTED,
    OUT_OF_MEMORY,
    /** The library raised an error. */
    FAILED,
    CRASHED,
    TIMED_OUT
  }

  /** How the case was timed. */
  public record Timing(int iterations, int warmUp, boolean flushCache) {}

  /**
   * Where it ran.
   *
   * @param device {@code cpu} or {@code cuda}
   * @param name the GPU's model as CUDA names it, or the processor's
   * @param versions of PyTorch, CUDA and the case's library
   */
  public record Machine(String device, String name, Map<String, String> versions) {
    public boolean isCpu() {
      return device.equals("cpu");
    }

    /** For tables: a processor is never taken for a GPU. */
    public String label() {
      return isCpu() ? "CPU (" + name + ")" : name;
    }
  }
}
