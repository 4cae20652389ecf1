package dev.stepline.producers.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.LoadPhase;
import io.netty.util.concurrent.EventExecutor;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Watches whether the threads that time the tokens keep up: how late they are, and how busy. */
final class LagProbe {

  private static final long PERIOD_NS = 25_000_000;

  /** Fewer say more about the process's start than about the load. */
  private static final int LEAST_TICKS = 20;

  private static final double QUANTILE = 0.9;
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  private final List<Ticker> tickers = new ArrayList<>();
  private final List<Future<?>> schedules = new ArrayList<>();

  LagProbe(Iterable<EventExecutor> threads) {
    for (EventExecutor thread : threads) {
      Ticker ticker = new Ticker();
      tickers.add(ticker);
      schedules.add(thread.scheduleWithFixedDelay(ticker, 0, PERIOD_NS, TimeUnit.NANOSECONDS));
    }
  }

  /** Stops, and notes the worst thread's figures in the phase. */
  void finish(LoadPhase.Builder phase) {
    schedules.forEach(schedule -> schedule.cancel(false));
    tickers.forEach(ticker -> ticker.addTo(phase));
  }

  /** Sleeps a period at a time on one thread, and notes how late it wakes. */
  private static final class Ticker implements Runnable {
    private final LongArrayList lagsNs = new LongArrayList();
    private long startNs;
    private long dueNs;
    private long firstCpuNs;
    private long threadId = -1;

    @Override
    public synchronized void run() {
      if (threadId < 0) {
        firstCpuNs = THREADS.getCurrentThreadCpuTime();
        threadId = Thread.currentThread().getId();
        startNs = System.nanoTime();
      } else {
        noteLag();
      }
      dueNs = System.nanoTime() + PERIOD_NS;
    }

    /** Once for each period missed, so that a long stall weighs as much as it lasted. */
    private void noteLag() {
      for (long lagNs = System.nanoTime() - dueNs; lagNs >= 0; lagNs -= PERIOD_NS) {
        lagsNs.add(lagNs);
      }
    }

    synchronized void addTo(LoadPhase.Builder phase) {
      if (threadId >= 0) {
        noteLag();
      }
      if (lagsNs.size() >= LEAST_TICKS) {
        long[] sortedNs = lagsNs.toLongArray();
        Arrays.sort(sortedNs);
        long lagNs = sortedNs[(int) (QUANTILE * sortedNs.length)];
        double busy =
            (double) (THREADS.getThreadCpuTime(threadId) - firstCpuNs)
                / (System.nanoTime() - startNs);
        phase.setClientLagNs(Math.max(lagNs, requireNonNullElse(phase.getClientLagNs(), 0L)));
        phase.setClientBusyShare(
            Math.max(busy, requireNonNullElse(phase.getClientBusyShare(), 0.0)));
      }
    }
  }
}
