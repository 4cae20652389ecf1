package dev.stepline.connectors.sink;

import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Segments on their way to storage: each run's in order, and several runs' at once. A run whose
 * storing fails waits and tries again while the others go on. One thread calls its methods.
 */
final class StoreQueue implements AutoCloseable {
  private static final int THREADS = 4;
  private static final Duration FIRST_PAUSE = Duration.ofMillis(500);
  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(5);
  private static final Duration FINISH_WITHIN = Duration.ofSeconds(10);

  /** These bound the local disk. Only the oldest segment of a run is rendered, and so large. */
  private static final int MOST_RUNS = 32;

  private static final int MOST_SEGMENTS = 1000;

  private final Storage root;
  private final Consumer<String> messages;
  private final Map<String, Lane> lanes = new LinkedHashMap<>();
  private final ExecutorService threads =
      Executors.newFixedThreadPool(
          THREADS,
          task -> {
            Thread thread = new Thread(task, "stepline-store");
            thread.setDaemon(true);
            return thread;
          });
  private volatile @Nullable String fault;

  /** One run's segments, of which the first is being stored. */
  private static final class Lane {
    private final Deque<PendingSegment> segments = new ArrayDeque<>();
    private @Nullable CompletableFuture<Void> attempt;
    private @Nullable String fault;
    private long pauseNs;
    private long dueNs = System.nanoTime();
  }

  StoreQueue(Storage root, Consumer<String> messages) {
    this.root = root;
    this.messages = messages;
  }

  /** Why some run is not being stored; null when all are. From any thread. */
  @Nullable String fault() {
    return fault;
  }

  void add(PendingSegment segment) {
    lanes.computeIfAbsent(segment.id().runId(), run -> new Lane()).segments.add(segment);
  }

  Stream<PendingSegment> segments() {
    return lanes.values().stream().flatMap(lane -> lane.segments.stream());
  }

  boolean isFull() {
    return lanes.size() >= MOST_RUNS
        || lanes.values().stream().mapToInt(lane -> lane.segments.size()).sum() >= MOST_SEGMENTS;
  }

  boolean isBusy() {
    return lanes.values().stream().anyMatch(lane -> lane.attempt != null);
  }

  /** Takes the outcome of finished attempts, and starts those that are due. */
  void advance() {
    collect();
    for (Lane lane : lanes.values()) {
      if (lane.attempt == null && System.nanoTime() - lane.dueNs >= 0) {
        PendingSegment segment = lane.segments.element();
        lane.attempt =
            CompletableFuture.runAsync(
                () -> Optional.ofNullable(segment.store(root)).ifPresent(messages), threads);
      }
    }
  }

  private void collect() {
    for (Lane lane : lanes.values()) {
      if (lane.attempt != null && lane.attempt.isDone()) {
        settle(lane, lane.attempt);
      }
    }
    lanes.values().removeIf(lane -> lane.segments.isEmpty());
    fault =
        lanes.values().stream()
            .flatMap(lane -> Stream.ofNullable(lane.fault))
            .findFirst()
            .orElse(null);
  }

  private void settle(Lane lane, CompletableFuture<Void> attempt) {
    lane.attempt = null;
    try {
      attempt.join();
      lane.segments.remove().close();
      lane.fault = null;
      lane.pauseNs = 0;
    } catch (CompletionException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      String cause = BadInputException.describe(e);
      if (!cause.equals(lane.fault)) {
        messages.accept("Warning: " + cause + "; trying again until it is stored");
      }
      lane.fault = cause;
      lane.pauseNs =
          Math.min(LONGEST_PAUSE.toNanos(), Math.max(FIRST_PAUSE.toNanos(), 2 * lane.pauseNs));
      lane.dueNs = System.nanoTime() + lane.pauseNs;
    }
  }

  /** Leaves these segments to another sink. An attempt that is under way runs to its end. */
  @SuppressWarnings("FutureReturnValueIgnored") // Its outcome no longer matters.
  void forget(Predicate<PendingSegment> chosen) {
    for (Lane lane : lanes.values()) {
      if (lane.attempt != null && chosen.test(lane.segments.element())) {
        PendingSegment inUse = lane.segments.remove();
        lane.attempt.whenComplete((done, failure) -> inUse.close());
        lane.attempt = null;
      }
      lane.segments.stream().filter(chosen).forEach(PendingSegment::close);
      lane.segments.removeIf(chosen);
    }
    collect();
  }

  /** Gives the attempts that are under way some time to end. It starts no more after this. */
  void finish() {
    threads.shutdown();
    try {
      if (!threads.awaitTermination(FINISH_WITHIN.toMillis(), TimeUnit.MILLISECONDS)) {
        threads.shutdownNow();
      }
    } catch (InterruptedException e) {
      threads.shutdownNow();
    }
    collect();
  }

  @Override
  public void close() {
    threads.shutdownNow();
    forget(segment -> true);
  }
}
