package dev.stepline.connectors.report;

import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.stream.IntStream;

/** The steps, their layers and the GPU samples of one stretch of a timeline. */
public record Rows(StepColumns steps, SampleColumns samples, LayerRows layers) {
  private static final int ROWS_PER_CELL = 500;
  private static final int FEWEST_CELLS = 8;
  private static final int OUTLINE_LAYERS_PER_RANK = 256;

  Rows() {
    this(new StepColumns(), new SampleColumns(), new LayerRows(Long.MAX_VALUE));
  }

  void add(TimelineRecord record) {
    if (record.getBody() instanceof TimelinePart part) {
      for (TimelineEntry entry : part.getEntries()) {
        if (entry.getValue() instanceof StepTimeline step) {
          steps.add(step);
          layers.add(step);
        } else if (entry.getValue() instanceof GpuSample sample) {
          samples.add(sample);
        }
      }
    }
  }

  Rows trimmed() {
    steps.trim();
    samples.trim();
    return this;
  }

  /** A small stand-in that keeps every extreme, and the layers of a few steps. */
  Rows outline() {
    long ranks = IntStream.range(0, steps.size()).map(steps::rank).distinct().count();
    return new Rows(
        steps.thinned(cellsFor(steps.size(), ranks)),
        samples.thinned(cellsFor(samples.size(), samples.gpuCount())),
        layers.thinned(ranks * OUTLINE_LAYERS_PER_RANK));
  }

  private static int cellsFor(int rows, long series) {
    return (int) Math.max(FEWEST_CELLS, rows / Math.max(1, series) / ROWS_PER_CELL);
  }

  int size() {
    return steps.size() + samples.size();
  }

  public long sizeBytes() {
    return steps.sizeBytes() + samples.sizeBytes() + layers.sizeBytes();
  }
}
