package dev.stepline.producers.link;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** One rank's kernel stream: gathers a capture on disk, and sends it in launch order once whole. */
final class WorkFeed implements AutoCloseable {
  private final LiveStream stream;
  private final Consumer<SpecificRecord> outlet;
  private final CapturedSpans spans = new CapturedSpans();
  private @Nullable Capture capture;
  private long sentUntilNs = Long.MIN_VALUE;
  private long rowsSoFar;
  private long cuptiDropped;

  /**
   * Payloads stay on disk until then, so that only one rank at a time needs memory to sort them.
   */
  private record Capture(Spool spool, List<Spool.Page> payloads) {}

  WorkFeed(LiveStream stream, Consumer<SpecificRecord> outlet) {
    this.stream = stream;
    this.outlet = outlet;
  }

  void addCaptured(StepMark step) {
    spans.add(step);
  }

  void add(ByteBuffer payload) {
    if (capture == null) {
      capture = new Capture(new Spool(), new ArrayList<>());
    }
    capture.payloads().add(capture.spool().write(payload.duplicate()));
  }

  /**
   * Sends what is whole, or else an empty batch.
   *
   * @param limitNs the watermark stays behind this time
   */
  void advance(WorkerProgress progress, long limitNs) {
    // A worker whose capture began before its first PROGRESS has promised nothing yet.
    boolean midCapture = capture != null && progress.workBeforeNs() == 0;
    if ((progress.workBeforeNs() > sentUntilNs && !midCapture) || progress.last()) {
      try {
        sendCapture(progress);
      } finally {
        close();
      }
      sentUntilNs = progress.workBeforeNs();
      spans.forgetBefore(sentUntilNs);
    }
    outlet.accept(Batches.empty(stream.next(Math.min(sentUntilNs, limitNs), null)));
  }

  private void sendCapture(WorkerProgress progress) {
    if (capture == null && sentUntilNs == Long.MIN_VALUE) {
      // CUPTI's drops so far are an earlier agent's news.
      cuptiDropped = progress.cuptiDropped();
    }
    if (capture == null
        && progress.work() == rowsSoFar
        && progress.cuptiDropped() == cuptiDropped) {
      return;
    }
    Iterable<WorkColumns> work = capture == null ? List.of() : inLaunchOrder(capture);
    long kept = 0;
    long leftOut = 0;
    for (WorkColumns columns : work) {
      List<GpuOp> ops = WorkColumnsCodec.decode(columns);
      long inSpans = recorded(ops.stream().filter(op -> spans.contains(op.launchNs())));
      kept += inSpans;
      leftOut += recorded(ops.stream()) - inSpans;
    }
    // What is missing could lie anywhere in the capture, so an empty batch owns up to it first.
    rowsSoFar = progress.work() - kept;
    BatchHeader first = stream.next(Long.MIN_VALUE, rowsSoFar);
    first.setRowsLeftOut(leftOut);
    first.setDroppedRecords(Math.max(0, progress.cuptiDropped() - cuptiDropped));
    first.setGapReachNs(progress.workBeforeNs());
    outlet.accept(Batches.empty(first));
    cuptiDropped = progress.cuptiDropped();
    send(
        work,
        0,
        ops -> {
          rowsSoFar += recorded(ops.stream());
          BatchHeader header = stream.next(Long.MIN_VALUE, rowsSoFar);
          header.setGapReachNs(progress.workBeforeNs());
          return header;
        });
  }

  /** Sends the work of another profiler's trace, moved to the link's clock. */
  void sendTrace(Iterable<WorkColumns> work, long shiftNs) {
    send(work, shiftNs, ops -> stream.next(Long.MIN_VALUE, null));
  }

  private void send(
      Iterable<WorkColumns> work, long shiftNs, Function<List<GpuOp>, BatchHeader> header) {
    for (WorkColumns columns : work) {
      List<GpuOp> ops =
          WorkColumnsCodec.decode(columns).stream()
              .map(op -> op.shifted(shiftNs))
              .filter(op -> spans.contains(op.launchNs()))
              .toList();
      if (!ops.isEmpty()) {
        outlet.accept(new KernelBatch(header.apply(ops), WorkColumnsCodec.encode(ops)));
      }
    }
  }

  private static Iterable<WorkColumns> inLaunchOrder(Capture capture) {
    FileContents contents = new FileContents(ImportOptions.defaults(), capture.spool());
    ProcessTrace trace = new ProcessTrace(contents);
    capture.payloads().forEach(page -> WorkRecords.decode(capture.spool().read(page), trace));
    trace.finish(null, 0, ordinal -> new Device(0, ordinal, null, null, Map.of()));
    Sequence<WorkColumns> work = contents.workers().get(0).work();
    return work == null ? List.of() : work;
  }

  private static long recorded(Stream<GpuOp> ops) {
    return ops.filter(op -> op.kind() != GpuOp.Kind.MISSING).count();
  }

  /** A capture that is not whole by now is left out, and its steps say so. */
  void end(boolean whole) {
    outlet.accept(stream.end(whole, rowsSoFar));
  }

  @Override
  public void close() {
    if (capture != null) {
      capture.spool().close();
      capture = null;
    }
  }
}
