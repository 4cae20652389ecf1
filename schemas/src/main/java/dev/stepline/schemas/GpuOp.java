package dev.stepline.schemas;

import org.jspecify.annotations.Nullable;

/**
 * One row of GPU work.
 *
 * @param launchNs when the host launched it; its own start when it has no launch record
 * @param launchCostNs the length of the launch call, on the first row of that launch only
 * @param timed false when the recorded time is absent or impossible; its length is then 0
 * @param geometry grid then block, as {@code "x,y,z,x,y,z"}
 * @param inputDims the launching operator's input dimensions, as JSON
 */
public record GpuOp(
    Kind kind,
    String name,
    boolean launched,
    boolean firstOfLaunch,
    long launchNs,
    long launchCostNs,
    boolean timed,
    long startNs,
    long durationNs,
    int device,
    long stream,
    @Nullable String geometry,
    long sizeBytes,
    @Nullable String operator,
    @Nullable String inputDims) {

  /** Longer names are cut, so that no record nears Kafka's size limit. */
  public static final int MOST_NAME_CHARS = 8192;

  /** Of one rank. A step is held in memory while it is corrected. */
  public static final int MOST_IN_STEP = 2_000_000;

  /** Each has the number that stands for it in a column. */
  public enum Kind {
    KERNEL(0),
    COPY(1),
    MEMSET(2),
    /** A whole CUDA graph, recorded without its kernels. */
    GRAPH(3),
    /** Not work: a launch whose work is not on record. */
    MISSING(4);

    private static final Kind[] BY_CODE = values();
    private final int code;

    Kind(int code) {
      this.code = code;
    }

    public int code() {
      return code;
    }

    public static Kind ofCode(int code) {
      if (code >= BY_CODE.length) {
        throw new BadInputException("unknown kind of GPU work " + code);
      }
      return BY_CODE[code];
    }
  }

  /** The counter for what this row lacks; null for a whole one. */
  public @Nullable Counter fault() {
    return faultOf(kind, timed, launched);
  }

  static @Nullable Counter faultOf(Kind kind, boolean timed, boolean launched) {
    if (kind == Kind.MISSING) {
      return Counter.LAUNCHES_WITHOUT_WORK;
    } else if (!timed) {
      return Counter.UNTIMED_WORK;
    }
    return launched ? null : Counter.WORK_WITHOUT_LAUNCH;
  }

  public GpuOp shifted(long shiftNs) {
    return new GpuOp(
        kind,
        name,
        launched,
        firstOfLaunch,
        launchNs + shiftNs,
        launchCostNs,
        timed,
        startNs + shiftNs,
        durationNs,
        device,
        stream,
        geometry,
        sizeBytes,
        operator,
        inputDims);
  }

  public long endNs() {
    return startNs + durationNs;
  }
}
