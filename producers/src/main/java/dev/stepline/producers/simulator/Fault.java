package dev.stepline.producers.simulator;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Keys;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Something that goes wrong in a simulated deployment.
 *
 * @param until null for good
 * @param strength roughly the share by which it slows a typical step
 */
public record Fault(Kind kind, Duration from, @Nullable Duration until, double strength) {
  public static final double USUAL_STRENGTH = 0.5;
  private static final double MOST_STRENGTH = 10;

  public Fault {
    if (until != null && until.compareTo(from) <= 0) {
      throw new BadInputException("a fault must end after it begins");
    } else if (!(strength > 0 && strength <= MOST_STRENGTH)) {
      throw new BadInputException("a fault's strength must be above 0% and at most 1000%");
    }
  }

  public Fault(Kind kind, Duration from) {
    this(kind, from, null, USUAL_STRENGTH);
  }

  boolean holdsAt(long elapsedNs) {
    return elapsedNs >= from.toNanos() && (until == null || elapsedNs < until.toNanos());
  }

  /** What can go wrong. */
  public enum Kind {
    /** The host takes longer to prepare each step. */
    SLOW_HOST,
    /** Only the last rank's does, and the others wait for it. */
    STRAGGLER,
    /** The scheduler pauses now and then, between steps. */
    STALLS,
    /** Decode steps run with no CUDA graph. */
    EAGER,
    /** Batches grow past the largest CUDA graph. */
    BIG_BATCH,
    /** Batches grow into a wide gap between graph sizes. */
    PADDING,
    /** New token counts come, and some must be compiled for. */
    RECOMPILE,
    /** Long prompts come, and each is prefilled in one step. */
    LONG_PREFILL,
    /** Long requests come until the KV cache is full. */
    KV_PRESSURE,
    /** The attention kernel takes longer. */
    SLOW_KERNEL,
    /** It does so only in the sliding-window layers. */
    SLOW_WINDOW,
    /** All the GEMMs of layer 5 take longer. */
    SLOW_LAYER,
    /** A slower kernel takes the place of a GEMM. */
    SWAPPED_KERNEL,
    /** The copy of each step's inputs takes longer. */
    SLOW_COPIES,
    /** The GPUs are hot and clocked down. */
    THROTTLE,
    /** The last rank's GPU is clocked down by its power limit. */
    POWER_CAP,
    /** The last rank stops in the middle of a step. */
    HANG,
    /** The next capture leaves every later step slower. An agent judges only its first. */
    RESIDUE,
    /** Another profiler holds CUPTI. */
    COLLECTOR_BUSY,
    /** Each worker drops 100 step records, once. */
    DROP,
    /** The engine dies without a word, and is started again. */
    CRASH;

    public String key() {
      return Keys.of(this);
    }

    public static Kind of(String key) {
      return Keys.parse(Kind.class, key, "fault");
    }
  }
}
