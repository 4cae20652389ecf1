package dev.stepline.producers.input;

import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RecordedEvent;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** What a reader found in one file, and what it needs while reading. */
public final class FileContents {
  private final ImportOptions options;
  private final Spool spool;
  private final List<Worker> workers = new ArrayList<>();
  private final Map<String, Long> counters = new TreeMap<>();
  private final Set<String> notices = new LinkedHashSet<>();
  private final Map<String, Long> rangeCounts = new HashMap<>();
  private final Sequence<GpuSample> samples;
  private final Sequence<RecordedEvent> recorded;
  private boolean hasUnprofiledSteps;
  private @Nullable Long originNs;
  private @Nullable HostTotals host;

  public FileContents(ImportOptions options, Spool spool) {
    this.options = options;
    this.spool = spool;
    this.samples = spool.sequence(GpuSample.class);
    this.recorded = spool.sequence(RecordedEvent.class);
  }

  public ImportOptions options() {
    return options;
  }

  public Spool spool() {
    return spool;
  }

  public List<Worker> workers() {
    return workers;
  }

  public Sequence<GpuSample> samples() {
    return samples;
  }

  /** The events of live runs, for a file that holds them whole. */
  public Sequence<RecordedEvent> recorded() {
    return recorded;
  }

  public void count(Counter counter, long amount) {
    counter.add(counters, amount);
  }

  public Map<String, Long> counters() {
    return counters;
  }

  /** Whole sentences for the user. */
  public Set<String> notices() {
    return notices;
  }

  /** How often each host range occurs in the processes that have no steps. */
  public Map<String, Long> rangeCounts() {
    return rangeCounts;
  }

  /** Time zero when Perfetto opens the file; null for a kind that it does not open. */
  public @Nullable Long originNs() {
    return originNs;
  }

  public void setOriginNs(long originNs) {
    this.originNs = originNs;
  }

  public void noteUnprofiledStep() {
    hasUnprofiledSteps = true;
  }

  public boolean hasUnprofiledSteps() {
    return hasUnprofiledSteps;
  }

  /** Null unless it is a torch.profiler trace and the options ask for it. */
  public @Nullable HostTotals host() {
    return host;
  }

  public void setHost(HostTotals totals) {
    host = totals;
  }
}
