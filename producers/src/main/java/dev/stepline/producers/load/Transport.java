package dev.stepline.producers.load;

import org.jspecify.annotations.Nullable;

/** Carries calls to a server, and keeps the time. One thread uses it. */
interface Transport {

  long NO_DEADLINE = Long.MAX_VALUE;

  /** Unix time that never steps. */
  long nowNs();

  /** Returns at once. */
  void send(Call call);

  /** The next call to end; null at the deadline, or when the test has just been stopped. */
  @Nullable Call awaitEnded(long deadlineNs);

  /** Whether the test has been told to stop. */
  boolean isStopped();

  /** Ends the calls in flight. Each still comes from {@link #awaitEnded}. */
  void cancelAll();

  /** A server with a thread for each connection would keep others waiting behind idle ones. */
  void closeIdle();
}
