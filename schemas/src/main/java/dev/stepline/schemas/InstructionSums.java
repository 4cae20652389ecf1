package dev.stepline.schemas;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.InstructionCounts;
import dev.stepline.schemas.avro.MemoryTraffic;
import dev.stepline.schemas.avro.TimedKernel;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.TracedLaunch;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The figures of one traced launch or of several. What the trace cannot tell is null. */
public final class InstructionSums {
  public static final int SECTOR_BYTES = 32;

  private static final Set<String> MULTIPLY_ADDS = Set.of("FFMA", "HFMA2", "DFMA", "IDP", "IDP4A");

  private final TracedKernel first;
  private final InstructionCounts counts = noCounts();
  private final Map<String, Double> timeShareByTwin = new TreeMap<>();
  private @Nullable String twinName;
  private int launches;
  private long possibleLanes;
  private int timedLaunches;
  private long timedNs;
  private long bandwidthBytes;
  private long bandwidthNs;

  private InstructionSums(TracedKernel first) {
    this.first = first;
  }

  public static InstructionCounts noCounts() {
    return new InstructionCounts(
        0L,
        0L,
        0L,
        new TreeMap<>(),
        new MemoryTraffic(0L, 0L, 0L),
        new MemoryTraffic(0L, 0L, 0L),
        new MemoryTraffic(0L, 0L, 0L),
        0L,
        0L,
        new TreeMap<>(),
        0L,
        0L);
  }

  /** Of a launch that has counts. */
  public static InstructionSums of(TracedKernel kernel) {
    InstructionSums sums = new InstructionSums(kernel);
    sums.add(kernel);
    return sums;
  }

  /**
   * Sums the launches that have counts and the same key: the largest share of time first, then the
   * most instructions.
   */
  public static List<InstructionSums> by(
      Iterable<TracedKernel> kernels, Function<TracedKernel, ?> key) {
    Map<Object, InstructionSums> groups = new LinkedHashMap<>();
    for (TracedKernel kernel : kernels) {
      if (kernel.getCounts() != null) {
        groups.computeIfAbsent(key.apply(kernel), same -> new InstructionSums(kernel)).add(kernel);
      }
    }
    return groups.values().stream()
        .sorted(
            Comparator.comparingDouble(
                    (InstructionSums sums) -> -requireNonNullElse(sums.timeShare(), 0.0))
                .thenComparingLong(sums -> -sums.counts.getInstructions()))
        .toList();
  }

  /** The key for one row a rank, name and geometry. */
  public static Object shapeOf(TracedKernel kernel) {
    TracedLaunch launch = kernel.getLaunch();
    return Arrays.asList(
        kernel.getRank(), launch.getName(), launch.getGeometry(), launch.getMemoryOnly());
  }

  private void add(TracedKernel kernel) {
    InstructionCounts more = requireNonNull(kernel.getCounts());
    launches++;
    counts.setInstructions(counts.getInstructions() + more.getInstructions());
    counts.setIdleInstructions(counts.getIdleInstructions() + more.getIdleInstructions());
    counts.setActiveLanes(counts.getActiveLanes() + more.getActiveLanes());
    counts.setSectors(counts.getSectors() + more.getSectors());
    counts.setLeastSectors(counts.getLeastSectors() + more.getLeastSectors());
    counts.setBankConflicts(counts.getBankConflicts() + more.getBankConflicts());
    counts.setUnsizedInstructions(counts.getUnsizedInstructions() + more.getUnsizedInstructions());
    more.getOpcodes().forEach((name, count) -> counts.getOpcodes().merge(name, count, Long::sum));
    more.getWastedSectors()
        .forEach((site, count) -> counts.getWastedSectors().merge(site, count, Long::sum));
    add(counts.getGlobal(), more.getGlobal());
    add(counts.getShared(), more.getShared());
    add(counts.getLocal(), more.getLocal());
    possibleLanes +=
        Math.round(
            lanesInWarp(kernel.getLaunch())
                * (more.getInstructions() - more.getIdleInstructions()));
    addTwin(kernel, more);
  }

  private void addTwin(TracedKernel kernel, InstructionCounts more) {
    TimedKernel twin = kernel.getTwin();
    Long durationNs = twin == null ? null : twin.getDurationNs();
    if (twin != null && twinName == null) {
      twinName = twin.getName();
    }
    if (twin != null && kernel.getTimeShare() != null) {
      timeShareByTwin.put(twin.getGeometry() + " " + twin.getName(), kernel.getTimeShare());
    }
    if (durationNs != null) {
      timedLaunches++;
      timedNs += durationNs;
      if (kernel.getLaunch().getState() == TraceState.WHOLE) {
        bandwidthBytes += bytesOf(more.getGlobal());
        bandwidthNs += durationNs;
      }
    }
  }

  private static void add(MemoryTraffic sum, MemoryTraffic more) {
    sum.setRequests(sum.getRequests() + more.getRequests());
    sum.setReadBytes(sum.getReadBytes() + more.getReadBytes());
    sum.setWrittenBytes(sum.getWrittenBytes() + more.getWrittenBytes());
  }

  /** A block whose size is no multiple of 32 has a warp that can never be full. */
  private static double lanesInWarp(TracedLaunch launch) {
    Geometry geometry = Geometry.of(launch.getGeometry());
    double threads =
        geometry == null || geometry.blockThreads() < 1
            ? InstructionColumnsCodec.LANES
            : geometry.blockThreads();
    return threads / Math.ceil(threads / InstructionColumnsCodec.LANES);
  }

  public static long bytesOf(MemoryTraffic traffic) {
    return traffic.getReadBytes() + traffic.getWrittenBytes();
  }

  /** The first of its launches. */
  public TracedKernel first() {
    return first;
  }

  /** The timed run's name for the kernel, which is easier to read, or else the tracer's. */
  public String name() {
    return twinName != null ? twinName : first.getLaunch().getName();
  }

  public InstructionCounts counts() {
    return counts;
  }

  public int launches() {
    return launches;
  }

  /** The commonest first. */
  public List<Map.Entry<String, Long>> opcodes() {
    return largestFirst(counts.getOpcodes());
  }

  /** The instruction that touches the most sectors needlessly. */
  public @Nullable String worstAccess() {
    return largestFirst(counts.getWastedSectors()).stream()
        .findFirst()
        .map(Map.Entry::getKey)
        .orElse(null);
  }

  private static List<Map.Entry<String, Long>> largestFirst(Map<String, Long> counts) {
    return counts.entrySet().stream()
        .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
        .toList();
  }

  public @Nullable Long tensorInstructions() {
    return isMemoryOnly() ? null : Long.valueOf(countOf(opcode -> opcode.endsWith("MMA")));
  }

  public @Nullable Double tensorShare() {
    return shareOf(countOf(opcode -> opcode.endsWith("MMA")));
  }

  /** Of multiply-adds on the ordinary cores. */
  public @Nullable Double multiplyAddShare() {
    return shareOf(countOf(MULTIPLY_ADDS::contains));
  }

  /** Of loads and stores in local memory. */
  public @Nullable Double spillShare() {
    return shareOf(counts.getLocal().getRequests());
  }

  /** Over the instructions that had any. */
  public @Nullable Double activeLanesPerWarp() {
    return isMemoryOnly()
        ? null
        : ratio(counts.getActiveLanes(), counts.getInstructions() - counts.getIdleInstructions());
  }

  /** The same as a share of the lanes that its blocks have. */
  public @Nullable Double laneUse() {
    return isMemoryOnly() ? null : ratio(counts.getActiveLanes(), possibleLanes);
  }

  public @Nullable Double sectorsPerRequest() {
    return ratio(counts.getSectors(), counts.getGlobal().getRequests());
  }

  public @Nullable Double leastSectorsPerRequest() {
    return ratio(counts.getLeastSectors(), counts.getGlobal().getRequests());
  }

  /** Whether some global traffic, such as texture reads, is missing from the bytes. */
  public boolean hasUnaddressedTraffic() {
    return counts.getUnsizedInstructions() > 0;
  }

  public int timedLaunches() {
    return timedLaunches;
  }

  /** The mean of the timed twins. */
  public @Nullable Long durationNs() {
    return timedLaunches == 0 ? null : Long.valueOf(Math.round((double) timedNs / timedLaunches));
  }

  /** The global bytes that the lanes asked for, cached or not, over the twins' time. */
  public @Nullable Long bytesPerSecond() {
    return bandwidthNs <= 0 || hasUnaddressedTraffic()
        ? null
        : Long.valueOf(Math.round(1e9 * bandwidthBytes / bandwidthNs));
  }

  /** What all launches like its twins take of their rank's corrected time, traced or not. */
  public @Nullable Double timeShare() {
    return timeShareByTwin.isEmpty()
        ? null
        : Double.valueOf(timeShareByTwin.values().stream().mapToDouble(Double::doubleValue).sum());
  }

  private boolean isMemoryOnly() {
    return first.getLaunch().getMemoryOnly();
  }

  private long countOf(Predicate<String> opcodes) {
    return counts.getOpcodes().entrySet().stream()
        .filter(opcode -> opcodes.test(opcode.getKey()))
        .mapToLong(Map.Entry::getValue)
        .sum();
  }

  private @Nullable Double shareOf(long count) {
    return isMemoryOnly() ? null : ratio(count, counts.getInstructions());
  }

  private static @Nullable Double ratio(long part, long whole) {
    return whole <= 0 ? null : Double.valueOf((double) part / whole);
  }
}
