package dev.stepline.faults;

import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import dev.stepline.schemas.avro.WorkColumns;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Segments of one made-up live run, each of two steps in two parts, sound or not. */
record BrokenTimelines(String id) {
  static final long STEPS = 2;
  private static final long SEGMENT_NS = 1_000_000_000;

  static String folderOf(int segment) {
    return RunSeries.folderOf(segment, startNs(segment));
  }

  private static long startNs(int segment) {
    return VirtualDeployment.START_NS + segment * SEGMENT_NS;
  }

  List<TimelineRecord> sound(int segment) {
    RunRecord run =
        RunRecord.newBuilder()
            .setRunId(id)
            .setName(id)
            .setSimulated(true)
            .setStreams(List.of(new StreamId(StreamKind.STEPS, 0)))
            .setSettings(new RunSettings(CorrectionMode.MATCHED, 100, SEGMENT_NS))
            .build();
    return new ArrayList<>(
        List.of(
            part(segment, 0, step(STEPS * segment)),
            part(segment, 1, step(STEPS * segment + 1)),
            new TimelineRecord(
                id,
                segment,
                2L,
                new Seal(run, startNs(segment), false, STEPS, Map.of(), List.of(), List.of()))));
  }

  List<TimelineRecord> withAPartMissing(int segment) {
    List<TimelineRecord> records = sound(segment);
    records.remove(1);
    return records;
  }

  List<TimelineRecord> withBadColumns(int segment) {
    WorkColumns columns = WorkColumnsCodec.encode(List.of());
    columns.setRows(-5);
    ByteBuffer none = ByteBuffer.allocate(0);
    List<TimelineRecord> records = sound(segment);
    records.set(
        1,
        part(segment, 1, step(STEPS * segment + 1), new WorkChunk(0, null, columns, none, none)));
    return records;
  }

  TimelineRecord part(int segment, long index, Object... entries) {
    return new TimelineRecord(
        id,
        segment,
        index,
        new TimelinePart(Arrays.stream(entries).map(TimelineEntry::new).toList()));
  }

  private static StepTimeline step(long number) {
    long wallNs = SEGMENT_NS / STEPS;
    return StepTimeline.newBuilder()
        .setRank(0)
        .setMark(
            StepMark.newBuilder().setStep(number).setShape(new Shape()).setWallNs(wallNs).build())
        .setEndNs(VirtualDeployment.START_NS + (number + 1) * wallNs)
        .setWallNs(wallNs)
        .setPeriodNs(wallNs)
        .setCorrection(
            Correction.newBuilder().setMode(CorrectionMode.NONE).setCorrectedWallNs(wallNs).build())
        .build();
  }
}
