package dev.stepline.schemas;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.Reject;
import dev.stepline.schemas.avro.RequestBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.List;
import java.util.Map;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.jspecify.annotations.Nullable;

/** Stepline's Kafka topics. All are keyed by run id. */
public final class Topics {
  public static final String RUNS = "stepline.runs";
  public static final String STEPS = "stepline.steps";
  public static final String KERNELS = "stepline.kernels";
  public static final String NVML = "stepline.nvml";
  public static final String METRICS = "stepline.metrics";
  public static final String INSTRUCTIONS = "stepline.instructions";
  public static final String REQUESTS = "stepline.requests";
  public static final String TIMELINES = "stepline.timelines";
  public static final String FINDINGS = "stepline.findings";
  public static final String FINDINGS_JSON = "stepline.findings.json";
  public static final String REJECTS = "stepline.rejects";
  public static final String CONTROL = "stepline.control";

  /** Names the one-off command that handles a record. Records for the service have none. */
  public static final String OWNER_HEADER = "stepline-owner";

  /** What the topology reads. They need equal partition counts, so that one task sees a run. */
  public static final List<String> ANALYSED =
      List.of(RUNS, STEPS, KERNELS, NVML, METRICS, INSTRUCTIONS, REQUESTS);

  public static final List<String> ALL =
      List.of(
          RUNS,
          STEPS,
          KERNELS,
          NVML,
          METRICS,
          INSTRUCTIONS,
          REQUESTS,
          TIMELINES,
          FINDINGS,
          FINDINGS_JSON,
          REJECTS,
          CONTROL);

  /** The record type of each Avro topic. */
  public static final Map<String, EventCodec<?>> CODECS =
      Map.ofEntries(
          Map.entry(RUNS, EventCodec.of(RunRecord.class)),
          Map.entry(STEPS, EventCodec.of(StepBatch.class)),
          Map.entry(KERNELS, EventCodec.of(KernelBatch.class)),
          Map.entry(NVML, EventCodec.of(NvmlBatch.class)),
          Map.entry(METRICS, EventCodec.of(MetricBatch.class)),
          Map.entry(INSTRUCTIONS, EventCodec.of(InstructionBatch.class)),
          Map.entry(REQUESTS, EventCodec.of(RequestBatch.class)),
          Map.entry(TIMELINES, EventCodec.of(TimelineRecord.class)),
          Map.entry(FINDINGS, EventCodec.of(Finding.class)),
          Map.entry(REJECTS, EventCodec.of(Reject.class)),
          Map.entry(CONTROL, EventCodec.of(CaptureRequest.class)));

  private Topics() {}

  /** The topic that carries this type of record. */
  public static String of(SpecificRecord event) {
    return CODECS.entrySet().stream()
        .filter(entry -> entry.getValue().type().isInstance(event))
        .map(Map.Entry::getKey)
        .findFirst()
        .orElseThrow(() -> new IllegalArgumentException("no topic for " + event.getClass()));
  }

  public static void markOwner(Headers headers, @Nullable String owner) {
    if (owner != null) {
      headers.add(OWNER_HEADER, owner.getBytes(UTF_8));
    }
  }

  /** Whether a record is for this owner; null stands for the service. */
  public static boolean isOwnedBy(Headers headers, @Nullable String owner) {
    Header header = headers.lastHeader(OWNER_HEADER);
    if (header == null || header.value() == null) {
      return owner == null;
    }
    return new String(header.value(), UTF_8).equals(owner);
  }
}
