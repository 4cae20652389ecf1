package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Spread;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The time of a case, or of a kernel, that ran alone.
 *
 * @param sweepCase null where the file does not tell the shape and the type
 * @param machine null where it names none
 * @param flushed whether the L2 cache was emptied before each run; null when unknown
 * @param kernel the longest one; null on a CPU
 * @param kernels how many one run launches; null on a CPU
 * @param counters what Nsight Compute read, by names that end in their units
 */
public record SoloResult(
    Source source,
    String file,
    @Nullable SweepCase sweepCase,
    @Nullable Machine machine,
    @Nullable Boolean flushed,
    Spread timeNs,
    @Nullable String kernel,
    @Nullable Integer kernels,
    Map<String, Double> counters) {
  public static final String DRAM_BYTES_PER_SECOND = "dram_bytes_per_second";

  /** Times from different sources are never ranked against each other. */
  public enum Source {
    SWEEP,
    /** A Chrome trace that another tool made. */
    TRACE,
    /** It lowers the clocks while it measures. */
    NSIGHT_COMPUTE
  }

  public boolean isCpu() {
    return machine != null && machine.isCpu();
  }

  public String device() {
    return machine == null ? "unnamed GPU" : machine.label();
  }

  /** Why it cannot stand for a live kernel; null when it can. */
  public @Nullable String whyNoYardstick() {
    if (isCpu()) {
      return "ran on a CPU";
    } else if (source != Source.SWEEP) {
      return source == Source.TRACE ? "came from another tool's trace" : "came from Nsight Compute";
    } else if (machine == null || machine.name().isBlank()) {
      return "ran on a GPU with no name";
    }
    return Boolean.TRUE.equals(flushed) ? null : "ran with a warm L2 cache";
  }

  /** For one that can be a yardstick. */
  public void writeStored(JsonOut json) {
    CaseJson.writeFields(json, requireNonNull(sweepCase));
    json.name("time_ns").object(() -> timeNs.writeFields(json));
    json.field("kernel", kernel).field("kernels", kernels);
    json.name("versions").object(() -> requireNonNull(machine).versions().forEach(json::field));
  }

  public static SoloResult readStored(String file, String gpu, JsonNode json) {
    Map<String, String> versions = new TreeMap<>();
    json.path("versions").forEachEntry((name, version) -> versions.put(name, version.asText()));
    return new SoloResult(
        Source.SWEEP,
        file,
        CaseJson.readCase(json),
        new Machine("cuda", gpu, versions),
        true,
        Spread.of("time_ns", json.path("time_ns")),
        json.path("kernel").textValue(),
        json.path("kernels").isInt() ? json.path("kernels").intValue() : null,
        Map.of());
  }
}
