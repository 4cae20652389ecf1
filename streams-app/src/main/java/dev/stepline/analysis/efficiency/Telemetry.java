package dev.stepline.analysis.efficiency;

import dev.stepline.analysis.reconcile.CollectiveWaits;
import dev.stepline.schemas.GpuUuids;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Gathers from a timeline what its steps alone do not say: GPU samples, and signs of other ranks.
 */
public final class Telemetry implements Consumer<TimelineRecord> {
  /** The UUID is without its prefix, which Nsight Systems leaves out. */
  record Gpu(@Nullable String uuid, @Nullable Long index, @Nullable String name) {}

  final Map<Gpu, EnergyCurve.Builder> gpus = new LinkedHashMap<>();
  final Set<Integer> ranks = new TreeSet<>();
  final Set<String> pipelineStages = new TreeSet<>();
  boolean hasCollectives;

  @Override
  public void accept(TimelineRecord record) {
    if (record.getBody() instanceof TimelinePart part) {
      part.getEntries().forEach(entry -> add(entry.getValue()));
    }
  }

  /** For a run in which no step can be given its share of a GPU's energy. */
  public void forgetSamples() {
    gpus.clear();
  }

  private void add(Object entry) {
    if (entry instanceof StepTimeline step) {
      ranks.add(step.getRank());
    } else if (entry instanceof GpuSample sample) {
      String uuid = GpuUuids.bare(sample.getUuid());
      gpus.computeIfAbsent(
              new Gpu(uuid, uuid == null ? sample.getIndex() : null, sample.getName()),
              unused -> new EnergyCurve.Builder())
          .add(sample);
    } else if (entry instanceof WorkChunk chunk) {
      hasCollectives =
          hasCollectives
              || chunk.getWork().getDictionary().stream().anyMatch(CollectiveWaits::isCollective);
    } else if (entry instanceof RankStatus status && status.getDetails().containsKey("pp_rank")) {
      pipelineStages.add(status.getDetails().get("pp_rank"));
    }
  }
}
