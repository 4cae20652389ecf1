package dev.stepline.analysis;

import dev.stepline.analysis.avro.RunProgress;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * Gathers timeline entries into numbered parts, cut by their content alone, and ends with a seal.
 */
final class TimelineParts {
  private static final int PART_BYTES = 192 * 1024;

  /** More than any entry takes, apart from its text and columns. */
  private static final int ENTRY_BYTES = 320;

  private static final int LAYER_BYTES = 32;

  private final String runId;
  private final StoredValue<RunProgress> progress;
  private final StoredQueue<TimelineEntry> entries;
  private final Results results;

  TimelineParts(
      RunMemory memory, String runId, StoredValue<RunProgress> progress, Results results) {
    this.runId = runId;
    this.progress = progress;
    this.entries = memory.queue("part", TimelineEntry.class);
    this.results = results;
  }

  void add(StepTimeline step) {
    progress.edit().setSteps(progress.get().getSteps() + 1);
    add(
        step,
        textBytes(step.getMark().getRange())
            + textBytes(step.getCorrection().getReason())
            + 3 * Shapes.requestIdChars(step.getMark())
            + layerBytes(step.getLayers()));
  }

  void add(WorkChunk chunk) {
    int correctionBytes =
        chunk.getStartShiftNs().remaining() + chunk.getDurationChangeNs().remaining();
    add(chunk, WorkColumnsCodec.sizeBytes(chunk.getWork()) + correctionBytes);
  }

  void add(GpuSample sample) {
    add(sample, textBytes(sample.getName()) + textBytes(sample.getUuid()));
  }

  void add(MetricSample sample) {
    add(
        sample,
        textBytes(sample.getName())
            + sample.getLabels().entrySet().stream()
                .mapToInt(label -> textBytes(label.getKey()) + textBytes(label.getValue()) + 4)
                .sum());
  }

  /** For the kinds of entry that are few enough to be measured by encoding them. */
  void add(SpecificRecord entry) {
    add(entry, encodedBytes(entry.getClass(), entry));
  }

  private static <T extends SpecificRecord> int encodedBytes(Class<T> type, SpecificRecord entry) {
    return EventCodec.of(type).encode(type.cast(entry)).length;
  }

  boolean isEmpty() {
    return progress.get().getParts() == 0 && entries.isEmpty();
  }

  /** Ends the open segment and begins the next. */
  void seal(Seal seal) {
    flush();
    RunProgress edited = progress.edit();
    results.timeline(new TimelineRecord(runId, edited.getSegment(), edited.getParts(), seal));
    edited.setSegment(edited.getSegment() + 1);
    edited.setParts(0);
    edited.setSteps(0);
    edited.setCounters(new HashMap<>());
  }

  private void add(Object value, int variableBytes) {
    int bytes = ENTRY_BYTES + variableBytes;
    if (progress.get().getPartBytes() + bytes > PART_BYTES) {
      flush();
    }
    entries.add(new TimelineEntry(value));
    progress.edit().setPartBytes(progress.get().getPartBytes() + bytes);
  }

  private void flush() {
    List<TimelineEntry> part = new ArrayList<>();
    while (!entries.isEmpty()) {
      part.add(entries.remove());
    }
    if (!part.isEmpty()) {
      RunProgress edited = progress.edit();
      results.timeline(
          new TimelineRecord(
              runId, edited.getSegment(), edited.getParts(), new TimelinePart(part)));
      edited.setParts(edited.getParts() + 1);
      edited.setPartBytes(0);
    }
  }

  private static int layerBytes(@Nullable StepLayers layers) {
    return layers == null
        ? 0
        : LAYER_BYTES * layers.getLayers().size()
            + layers.getKinds().stream().mapToInt(TimelineParts::textBytes).sum();
  }

  private static int textBytes(@Nullable String text) {
    return text == null ? 0 : 3 * text.length();
  }
}
