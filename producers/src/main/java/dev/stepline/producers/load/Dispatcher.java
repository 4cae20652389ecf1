package dev.stepline.producers.load;

import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Sends a number of calls, each when it falls due and there is room, and waits for them all. */
final class Dispatcher {

  private final Transport transport;
  private final int count;
  private final int mostInFlight;
  private final long @Nullable [] offsetsNs;
  private int sent;
  private int inFlight;
  private long startNs;

  /**
   * @param offsetsNs when each falls due; null for a closed loop, where one does as another ends
   */
  Dispatcher(Transport transport, int count, int mostInFlight, long @Nullable [] offsetsNs) {
    this.transport = transport;
    this.count = count;
    this.mostInFlight = mostInFlight;
    this.offsetsNs = offsetsNs;
  }

  /**
   * @param keepConnections whether more calls follow these
   */
  void run(Supplier<Call> calls, Consumer<Call> ended, boolean keepConnections) {
    Call next = null;
    while (sent < count && !transport.isStopped()) {
      long deadlineNs = Transport.NO_DEADLINE;
      if (inFlight < mostInFlight) {
        // Made ahead of its time, so that writing a long prompt is no part of any wait.
        next = next == null ? calls.get() : next;
        long nowNs = transport.nowNs();
        startNs = sent == 0 ? nowNs : startNs;
        deadlineNs = offsetsNs == null ? nowNs : startNs + offsetsNs[sent];
        if (deadlineNs <= nowNs) {
          send(next, deadlineNs, nowNs);
          next = null;
          continue;
        }
      }
      await(deadlineNs, ended);
    }
    drain(ended, keepConnections);
  }

  private void drain(Consumer<Call> ended, boolean keepConnections) {
    boolean cancelled = false;
    while (inFlight > 0) {
      if (transport.isStopped() && !cancelled) {
        cancelled = true;
        transport.cancelAll();
      }
      if (!keepConnections) {
        transport.closeIdle();
      }
      await(Transport.NO_DEADLINE, ended);
    }
  }

  private void send(Call call, long plannedNs, long nowNs) {
    call.plannedNs = plannedNs;
    call.sentNs = nowNs;
    sent++;
    inFlight++;
    transport.send(call);
  }

  private void await(long deadlineNs, Consumer<Call> ended) {
    Call call = transport.awaitEnded(deadlineNs);
    if (call != null) {
      inFlight--;
      ended.accept(call);
    }
  }
}
