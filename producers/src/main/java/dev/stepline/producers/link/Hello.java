package dev.stepline.producers.link;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a worker says of itself, first on every connection.
 *
 * @param model the fields of the model's config that tell its layers' kinds
 */
public record Hello(
    String engine,
    @Nullable String name,
    int rank,
    int worldSize,
    long pid,
    @Nullable String host,
    List<Gpu> devices,
    Map<String, @Nullable String> details,
    boolean simulated,
    @Nullable JsonNode model) {
  private static final int MOST_LABEL_CHARS = 200;
  private static final int MOST_DETAIL_CHARS = 512;
  private static final int MOST_MODEL_BYTES = 12 * 1024;
  private static final int MOST_ITEMS = 16;
  private static final int ID_BYTES = 8;

  static {
    // Its builders may be the first use of Avro in an agent.
    AvroTrust.ensure();
  }

  /** A device as the worker's CUDA numbers it. */
  public record Gpu(int ordinal, @Nullable String name, @Nullable String uuid) {}

  public Hello {
    if (engine == null || engine.isEmpty()) {
      throw new BadInputException("it names no engine");
    } else if (worldSize > Batches.MOST_RANKS || rank < 0 || rank >= worldSize) {
      throw new BadInputException(
          "rank "
              + rank
              + " of "
              + worldSize
              + " is not one of 1 to "
              + Batches.MOST_RANKS
              + " ranks");
    }
    devices =
        devices == null
            ? List.of()
            : devices.stream().filter(Objects::nonNull).limit(MOST_ITEMS).toList();
    details = details == null ? Map.of() : details;
    // A status with too large a config would be refused, and its batch of steps with it.
    model =
        model != null
                && model.isObject()
                && model.toString().getBytes(UTF_8).length <= MOST_MODEL_BYTES
            ? model
            : null;
  }

  /** A lone rank has nobody to agree with, so its run is new even if its engine's name is not. */
  public String runId(long session) {

    return (simulated ? "simulated-" : "live-")
        + Digests.idOf(engine + "\n" + (worldSize == 1 ? session : 0), ID_BYTES);
  }

  /** Its data-parallel index, as vLLM's metrics label it. */
  public String replica() {
    return requireNonNullElse(details.get("dp_rank"), "0");
  }

  /** The same from every rank, so that any host can publish it. */
  public RunRecord runRecord(long session, long segmentNs) {
    List<StreamId> streams = new ArrayList<>();
    for (int each = 0; each < worldSize; each++) {
      for (StreamKind kind : List.of(StreamKind.STEPS, StreamKind.KERNELS, StreamKind.NVML)) {
        streams.add(new StreamId(kind, each));
      }
    }
    streams.add(new StreamId(StreamKind.METRICS, 0));
    return RunRecord.newBuilder()
        .setRunId(runId(session))
        .setName(
            name == null || name.isBlank() ? runId(session) : Text.shorten(name, MOST_LABEL_CHARS))
        .setSimulated(simulated)
        .setStreams(streams)
        .setSettings(
            RunSettings.newBuilder()
                .setMode(CorrectionMode.MATCHED)
                .setSegmentNs(segmentNs)
                .build())
        .build();
  }

  /** Its rank's status, as far as this message gives it. */
  public RankStatus.Builder status(Function<@Nullable String, Map<String, Long>> propertiesByUuid) {
    Map<String, String> shown = new TreeMap<>();
    details.forEach(
        (key, value) -> {
          if (value != null && shown.size() < MOST_ITEMS) {
            shown.put(Text.shorten(key, MOST_LABEL_CHARS), Text.shorten(value, MOST_DETAIL_CHARS));
          }
        });
    return RankStatus.newBuilder()
        .setRank(rank)
        .setPid(pid)
        .setHost(requireNonNullElse(label(host), ""))
        .setDetails(shown)
        .setModelConfig(model == null ? null : model.toString())
        .setDevices(
            devices.stream()
                .map(
                    gpu ->
                        new Device(
                            rank,
                            gpu.ordinal(),
                            label(gpu.name()),
                            label(gpu.uuid()),
                            propertiesByUuid.apply(gpu.uuid())))
                .toList());
  }

  private static @Nullable String label(@Nullable String text) {
    return text == null ? null : Text.shorten(text, MOST_LABEL_CHARS);
  }
}
