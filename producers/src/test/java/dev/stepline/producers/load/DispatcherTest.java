package dev.stepline.producers.load;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** Against a server on a made-up clock, which takes 500 ms for every request. */
class DispatcherTest {

  private static final long MS = 1_000_000;

  private static final class SlowServer implements Transport {
    private final Deque<Call> inFlight = new ArrayDeque<>();
    private long nowNs;

    @Override
    public long nowNs() {
      return nowNs;
    }

    @Override
    public void send(Call call) {
      inFlight.add(call);
    }

    @Override
    public @Nullable Call awaitEnded(long deadlineNs) {
      long endNs = inFlight.isEmpty() ? NO_DEADLINE : inFlight.peek().sentNs + 500 * MS;
      nowNs = Math.min(deadlineNs, endNs);
      return nowNs == endNs ? inFlight.poll() : null;
    }

    @Override
    public boolean isStopped() {
      return false;
    }

    @Override
    public void cancelAll() {
      throw new AssertionError("it was never stopped");
    }

    @Override
    public void closeIdle() {}
  }

  /** When each of four calls fell due, and when it left. */
  private static List<String> timesMs(int mostInFlight, long @Nullable [] offsetsNs) {
    List<String> times = new ArrayList<>();
    new Dispatcher(new SlowServer(), 4, mostInFlight, offsetsNs)
        .run(
            () -> new Call("id", Prompt.of("hi"), 1, new byte[0]),
            call -> times.add(call.plannedNs / MS + " " + call.sentNs / MS),
            false);
    return times;
  }

  private static long[] tenASecond() {
    return Arrivals.offsetsNs(4, 10, true, new SplittableRandom(1));
  }

  @Test
  void aClosedLoopSendsOneAsAnotherEnds() {
    assertThat(timesMs(2, null)).containsExactly("0 0", "0 0", "500 500", "500 500");
  }

  @Test
  void arrivalsDoNotWaitForReplies() {
    assertThat(timesMs(100, tenASecond())).containsExactly("0 0", "100 100", "200 200", "300 300");
  }

  @Test
  void aLimitDelaysTheSendingAndNotTheFallingDue() {
    assertThat(timesMs(1, tenASecond())).containsExactly("0 0", "100 500", "200 1000", "300 1500");
  }

  @Test
  void randomArrivalsHaveTheRateAskedForAndExponentialGaps() {
    long[] offsetsNs = Arrivals.offsetsNs(10_001, 10, false, new SplittableRandom(1));

    assertThat(offsetsNs).isSorted().startsWith(0).endsWith(1_000_000 * MS);
    // 1/e of an exponential's values are above its mean.
    assertThat(
            IntStream.range(1, offsetsNs.length)
                .filter(i -> offsetsNs[i] - offsetsNs[i - 1] > 100 * MS)
                .count())
        .isBetween(3530L, 3830L);
  }
}
