package dev.stepline.producers.input;

import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one file holds of one process.
 *
 * @param rank null when the file does not say
 * @param process the pid, or 0 when the file does not say
 * @param work null when there is no GPU activity
 * @param fromTrace whether it is a trace; then first and last are times, otherwise step numbers
 */
public record Worker(
    @Nullable Integer rank,
    long process,
    Sequence<StepMark> steps,
    @Nullable Sequence<WorkColumns> work,
    List<Device> devices,
    boolean fromTrace,
    long first,
    long last) {

  public boolean overlaps(Worker other) {
    return first <= other.last && other.first <= last;
  }
}
