package dev.stepline.workflow;

import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.StepBatch;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * Holds a replay to a multiple of the pace at which its records were published. A file's run was
 * published all at once, so when it is replayed alone its own times set the pace.
 */
final class ReplayPace {
  /** Live streams report once a second, so a longer pause is one between runs or an outage. */
  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(10);

  private final double speed;
  private final boolean byOwnTime;
  private @Nullable Long reachedMs;
  private long dueNs;

  ReplayPace(double speed, List<RunExtent> runs) {
    this.speed = speed;
    this.byOwnTime = runs.size() == 1 && !runs.get(0).isLive();
  }

  void await(long publishedMs, SpecificRecord content) throws InterruptedException {
    Long timeMs = byOwnTime ? ownTimeMs(content) : Long.valueOf(publishedMs);
    if (timeMs == null || Double.isInfinite(speed)) {
      return;
    } else if (reachedMs == null) {
      reachedMs = timeMs;
      dueNs = System.nanoTime();
    }
    double pauseMs =
        Math.min(Math.max(0, (double) timeMs - reachedMs), (double) LONGEST_PAUSE.toMillis());
    reachedMs = Math.max(reachedMs, timeMs);
    dueNs += Math.round(pauseMs * 1e6 / speed);
    TimeUnit.NANOSECONDS.sleep(dueNs - System.nanoTime());
  }

  /** Null for what has no time of the run's. */
  private static @Nullable Long ownTimeMs(SpecificRecord content) {
    if (!(content instanceof StepBatch || content instanceof KernelBatch)) {
      return null;
    }
    long watermarkNs = Batches.headerOf(content).getWatermarkNs();
    return watermarkNs < 0 || watermarkNs == Long.MAX_VALUE
        ? null
        : TimeUnit.NANOSECONDS.toMillis(watermarkNs);
  }
}
