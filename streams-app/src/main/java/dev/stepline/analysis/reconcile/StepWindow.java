package dev.stepline.analysis.reconcile;

import dev.stepline.analysis.avro.WallSample;
import dev.stepline.analysis.avro.WindowStart;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import java.util.List;

/** The recent steps of one rank, by their position among all its steps. */
final class StepWindow {
  private final StoredQueue<WallSample> stored;
  private final StoredValue<WindowStart> start;

  /** A copy of the queue for random access; the first {@code stale} have left it. */
  private final List<WallSample> samples;

  private int stale;
  private long visibleEnd;
  private int unprofiled;

  StepWindow(RunMemory memory, String key) {
    stored = memory.queue(key, WallSample.class);
    start = memory.value(key + "/start", new WindowStart(0L));
    samples = stored.readAll();
    unprofiled = (int) samples.stream().filter(sample -> sample.getCaptureOffset() < 0).count();
  }

  void add(WallSample sample) {
    stored.add(sample);
    samples.add(sample);
    unprofiled += sample.getCaptureOffset() < 0 ? 1 : 0;
  }

  /** Then no step can be a baseline, and none need be searched for. */
  boolean isAllProfiled() {
    return unprofiled == 0;
  }

  long first() {
    return start.get().getPosition();
  }

  /** One past the last position. */
  long added() {
    return first() + stored.size();
  }

  /** Hides the steps placed from this time on, which may or may not have arrived yet. */
  void showUntil(long placeNs) {
    visibleEnd = added();
    while (visibleEnd > first()
        && placeNs != Long.MAX_VALUE
        && get(visibleEnd - 1).getPlaceNs() >= placeNs) {
      visibleEnd--;
    }
  }

  /** One past the last position that is shown. */
  long end() {
    return visibleEnd;
  }

  WallSample get(long position) {
    return samples.get((int) (position - first()) + stale);
  }

  boolean isProfiled(long position) {
    return position >= first() && position < end() && get(position).getCaptureOffset() >= 0;
  }

  /** Starting and stopping a profiler disturbs the steps that border a capture. */
  boolean isBaseline(long position) {
    return position >= first()
        && position < end()
        && get(position).getReliable()
        && !isProfiled(position)
        && !isProfiled(position - 1)
        && !isProfiled(position + 1);
  }

  void forgetBefore(long position) {
    while (first() < position) {
      unprofiled -= stored.remove().getCaptureOffset() < 0 ? 1 : 0;
      start.edit().setPosition(first() + 1);
      stale++;
    }
    if (stale > samples.size() / 2) {
      samples.subList(0, stale).clear();
      stale = 0;
    }
  }
}
