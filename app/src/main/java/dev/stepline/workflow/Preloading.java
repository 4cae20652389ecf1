package dev.stepline.workflow;

import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Loads the schemas and the analysis on another core while the first file is being read. It takes
 * as long as reading a small trace does.
 */
final class Preloading {
  private static final AtomicBoolean STARTED = new AtomicBoolean();

  private Preloading() {}

  static void start() {
    if (!STARTED.getAndSet(true)) {
      Thread thread = new Thread(Preloading::load, "stepline-preloading");
      thread.setDaemon(true);
      thread.start();
    }
  }

  /** In the order in which they are needed. */
  private static void load() {
    List.of(WorkColumns.class, StepMark.class, RunSettings.class).forEach(EventCodec::of);
    RunRecord run =
        RunRecord.newBuilder()
            .setRunId("preloading")
            .setName("preloading")
            .setStreams(
                List.of(new StreamId(StreamKind.STEPS, 0), new StreamId(StreamKind.KERNELS, 0)))
            .setSettings(RunSettings.newBuilder().setMode(CorrectionMode.NONE).build())
            .build();
    RunAnalysis analysis =
        new RunAnalysis(RunMemory.volatileOnly(), RuleSettings.DEFAULTS, record -> {});
    analysis.accept(run);
    for (StreamId stream : run.getStreams()) {
      analysis.accept(
          Batches.empty(
              new BatchHeader(
                  run.getRunId(), stream, 0, 0L, 0L, StreamState.FINISHED, 0L, null, 0L, null)));
    }
  }
}
