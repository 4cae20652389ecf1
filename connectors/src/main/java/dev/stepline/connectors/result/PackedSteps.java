package dev.stepline.connectors.result;

import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.List;

/** A list of steps that keeps a long run's encoded, to spare the heap. */
final class PackedSteps extends AbstractList<StepTimeline> {
  private static final int PLAIN_STEPS = 50_000;

  private final List<StepTimeline> plain = new ArrayList<>();
  private final List<byte[]> packed = new ArrayList<>();

  @Override
  public boolean add(StepTimeline step) {
    return plain.size() < PLAIN_STEPS
        ? plain.add(step)
        : packed.add(EventCodec.of(StepTimeline.class).encode(step));
  }

  @Override
  public StepTimeline get(int index) {
    return index < PLAIN_STEPS
        ? plain.get(index)
        : EventCodec.of(StepTimeline.class).decode(packed.get(index - PLAIN_STEPS));
  }

  @Override
  public int size() {
    return plain.size() + packed.size();
  }
}
