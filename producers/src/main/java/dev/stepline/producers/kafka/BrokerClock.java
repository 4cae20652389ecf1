package dev.stepline.producers.kafka;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CaptureRequest;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * How far this host's clock is from Kafka's, as the times that brokers give its records show. On
 * topics that keep the sender's time, the two always seem to agree.
 */
final class BrokerClock {
  /** Less than this changes nothing that Stepline does. */
  private static final long MATTERS_MS = 5_000;

  private final Consumer<String> messages;
  private volatile long aheadMs;

  BrokerClock(Consumer<String> messages) {
    this.messages = messages;
  }

  /** Kafka stamped a record at some moment between these two readings of the host's clock. */
  void observe(long sentMs, long answeredMs, long stampedMs) {
    long leastAheadMs = sentMs - stampedMs;
    long mostAheadMs = answeredMs - stampedMs;
    if (answeredMs - sentMs > MATTERS_MS / 2 || answeredMs < sentMs) {
      return;
    }
    long beforeMs = aheadMs;
    if (leastAheadMs > MATTERS_MS || mostAheadMs < -MATTERS_MS) {
      aheadMs = leastAheadMs;
    } else if (Math.abs(leastAheadMs) < MATTERS_MS / 2) {
      aheadMs = 0;
    }
    if (aheadMs != 0 && Math.abs(aheadMs - beforeMs) > MATTERS_MS) {
      messages.accept(
          "Warning: this host's clock is "
              + Text.number(Math.round(Math.abs(aheadMs) / 1e3))
              + " s "
              + (aheadMs > 0 ? "ahead of" : "behind")
              + " Kafka's, and so are the times of its steps");
    } else if (aheadMs == 0 && beforeMs != 0) {
      messages.accept("This host's clock agrees with Kafka's again");
    }
  }

  /** The request, lasting long enough for a reader whose clock agrees with Kafka's. */
  CaptureRequest toSend(CaptureRequest request) {
    return extended(request, -aheadMs);
  }

  /**
   * The request, lasting long enough on this host's clock. The topology's own are on the run's
   * clock already.
   */
  CaptureRequest asReceived(CaptureRequest request) {
    return request.getAutomatic() ? request : extended(request, aheadMs);
  }

  private static CaptureRequest extended(CaptureRequest request, long byMs) {
    long expiresNs = request.getExpiresNs();
    return CaptureRequest.newBuilder(request)
        .setExpiresNs(Math.max(expiresNs, expiresNs + TimeUnit.MILLISECONDS.toNanos(byMs)))
        .build();
  }
}
