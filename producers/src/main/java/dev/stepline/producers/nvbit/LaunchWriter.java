package dev.stepline.producers.nvbit;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.InstructionColumnsCodec;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WarpInstruction;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.InstructionColumns;
import dev.stepline.schemas.avro.InstructionPart;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedLaunch;
import dev.stepline.schemas.avro.TracedStep;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Cuts launches into parts, and gathers the parts into batches that still lack their headers. */
final class LaunchWriter {
  private static final int BATCH_BYTES = 192 * 1024;
  private static final int PART_BYTES = 400;
  private static final int STEPS_IN_BATCH = 4096;

  private final Consumer<InstructionBatch> batches;
  private List<InstructionPart> parts = new ArrayList<>();
  private int partsBytes;
  private long launches;
  private @Nullable TracedLaunch open;
  private InstructionColumnsCodec.Encoder rows = new InstructionColumnsCodec.Encoder();
  private long firstRow;

  LaunchWriter(Consumer<InstructionBatch> batches) {
    this.batches = batches;
  }

  static String limited(String name) {
    return name.length() <= GpuOp.MOST_NAME_CHARS ? name : Text.prefix(name, GpuOp.MOST_NAME_CHARS);
  }

  void begin(TracedLaunch launch) {
    if (++launches > Batches.MOST_TRACED_LAUNCHES) {
      throw Limits.exceeded("with it the trace has", Batches.MOST_TRACED_LAUNCHES, "launches");
    }
    open = launch;
    firstRow = 0;
  }

  void add(WarpInstruction row) {
    rows.add(row);
    if (rows.isFull()) {
      addPart(TraceState.OPEN, null);
    }
  }

  void end(TraceState state, @Nullable String reason) {
    addPart(state, reason);
    open = null;
  }

  /** A launch with no rows. */
  void list(TracedLaunch launch, TraceState state, @Nullable String reason) {
    begin(launch);
    end(state, reason);
  }

  void addSteps(List<TracedStep> steps) {
    for (int from = 0; from < steps.size(); from += STEPS_IN_BATCH) {
      batches.accept(
          batch(List.of(), steps.subList(from, Math.min(steps.size(), from + STEPS_IN_BATCH))));
    }
  }

  /** Sends all that it holds, and an empty batch if that is nothing. */
  void flush() {
    if (rows.rows() > 0) {
      addPart(TraceState.OPEN, null);
    }
    sendParts();
  }

  private void addPart(TraceState state, @Nullable String reason) {
    TracedLaunch launch =
        TracedLaunch.newBuilder(requireNonNull(open)).setState(state).setReason(reason).build();
    InstructionColumns columns = rows.rows() == 0 ? null : rows.build();
    parts.add(new InstructionPart(launch, firstRow, columns));
    partsBytes += PART_BYTES + 3 * launch.getName().length();
    if (columns != null) {
      partsBytes += InstructionColumnsCodec.sizeBytes(columns);
      firstRow += columns.getRows();
      rows = new InstructionColumnsCodec.Encoder();
    }
    if (partsBytes >= BATCH_BYTES) {
      sendParts();
    }
  }

  private void sendParts() {
    batches.accept(batch(parts, List.of()));
    parts = new ArrayList<>();
    partsBytes = 0;
  }

  private static InstructionBatch batch(List<InstructionPart> parts, List<TracedStep> steps) {
    StreamId unnumbered = new StreamId(StreamKind.INSTRUCTIONS, 0);
    return new InstructionBatch(
        new BatchHeader("", unnumbered, 0, 0L, 0L, StreamState.OPEN, 0L, null, 0L, null),
        parts,
        steps);
  }
}
