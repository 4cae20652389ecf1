package dev.stepline.connectors.recording;

import dev.stepline.connectors.storage.StorageBusyException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Threads;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a recording up with the input topics, on a thread of its own. After any failure it starts
 * again from what is stored, as a new process would.
 */
public final class TopicFollower implements AutoCloseable {
  private static final Duration EVERY = Duration.ofMillis(500);
  private static final Duration RETRY_AFTER = Duration.ofSeconds(5);
  private static final Duration LAST_READ = Duration.ofSeconds(8);
  private static final Duration STOP_WITHIN = Duration.ofSeconds(15);

  /** What was published just before a range's end may still be on its way. */
  private static final Duration LATE = Duration.ofSeconds(3);

  private final TopicCopy.Order order;
  private final Consumer<String> messages;
  private final Thread thread;
  private final CountDownLatch stopAsked = new CountDownLatch(1);
  private final AtomicLong entries = new AtomicLong();
  private volatile long stopByNs;
  private volatile @Nullable String fault;

  /**
   * It fails here when the recording cannot be begun or continued, unless the store is just busy.
   */
  public TopicFollower(TopicCopy.Order order, Consumer<String> messages) {
    this.order = order;
    this.messages = messages;
    TopicCopy first = openUnlessBusy();
    thread = new Thread(() -> run(first), "stepline-recorder");
    thread.setDaemon(true);
    thread.start();
  }

  private @Nullable TopicCopy openUnlessBusy() {
    try {
      return new TopicCopy(order, true, messages);
    } catch (BadInputException e) {
      if (Stream.<Throwable>iterate(e, Objects::nonNull, Throwable::getCause)
          .noneMatch(StorageBusyException.class::isInstance)) {
        throw e;
      }
      fault = e.getMessage();
      messages.accept("Warning: recording has not begun: " + fault);
      return null;
    }
  }

  /** Why it is not recording; null while it is. */
  public @Nullable String fault() {
    return fault;
  }

  /** How many it has added; known once it has ended. */
  public long entries() {
    return entries.get();
  }

  /** Returns when it has been closed, or when its range has ended. */
  public void await() throws InterruptedException {
    thread.join();
  }

  private void run(@Nullable TopicCopy first) {
    TopicCopy given = first;
    do {
      try (TopicCopy copy = given != null ? given : new TopicCopy(order, true, messages)) {
        given = null;
        follow(copy);
        return;
      } catch (RuntimeException e) {
        String why = e instanceof BadInputException ? e.getMessage() : e.toString();
        if (!Objects.equals(why, fault)) {
          messages.accept("Warning: recording has paused: " + why);
        }
        fault = why;
      }
    } while (!waitForStop(RETRY_AFTER));
  }

  private void follow(TopicCopy copy) {
    try {
      boolean last;
      boolean caughtUp;
      do {
        last =
            waitForStop(EVERY)
                || System.currentTimeMillis() - LATE.toMillis() > order.slice().toMs();
        caughtUp =
            copy.catchUp(
                () -> stopAsked.getCount() > 0 || System.nanoTime() < stopByNs, Progress.NONE);
        if (fault != null) {
          messages.accept("Recording to " + order.storage().location() + " again");
          fault = null;
        }
      } while (caughtUp && !last);
      copy.writer().finish(caughtUp);
    } finally {
      entries.addAndGet(copy.writer().entries());
    }
  }

  private boolean waitForStop(Duration limit) {
    try {
      return stopAsked.await(limit.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      return true;
    }
  }

  /** Records what the topics hold by now, if that is quick, and ends the recording. */
  @Override
  public void close() {
    stopByNs = System.nanoTime() + LAST_READ.toNanos();
    stopAsked.countDown();
    Threads.stop(thread, STOP_WITHIN);
  }
}
