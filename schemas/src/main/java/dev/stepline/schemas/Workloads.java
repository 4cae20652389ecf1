package dev.stepline.schemas;

import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StageStep;
import dev.stepline.schemas.avro.WorkloadDetail;
import dev.stepline.schemas.avro.WorkloadRecord;
import dev.stepline.schemas.avro.WorkloadRepeat;
import dev.stepline.schemas.avro.WorkloadStep;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;

/** Reads the workload in a run's record, and packs its detail so that the record stays small. */
public final class Workloads {
  /** The record goes whole into a seal, beside the findings. */
  public static final int MOST_PACKED_BYTES = 400_000;

  public static final int MOST_DETAIL_BYTES = 32_000_000;

  /** Where a step lies in its workload. */
  public record Place(int repeat, long stepInRepeat) {}

  private Workloads() {}

  /** A run with no workload is one repeat, as is said in its corrected timeline. */
  public static Place placeOf(RunRecord run, long step) {
    WorkloadRecord workload = run.getWorkload();
    List<WorkloadRepeat> layout = workload == null ? List.of() : workload.getLayout();
    for (int i = layout.size() - 1; i >= 0; i--) {
      WorkloadRepeat repeat = layout.get(i);
      if (step >= repeat.getFirstStep()) {
        return new Place(repeat.getRepeat(), step - repeat.getFirstStep());
      }
    }
    return new Place(0, step);
  }

  /** Null unless the run is of a workload that names one. */
  public static @Nullable Integer traceRepeat(RunRecord run) {
    return run.getWorkload() == null ? null : run.getWorkload().getTraceRepeat();
  }

  /** Null when it would be over the limits. */
  public static @Nullable ByteBuffer pack(WorkloadDetail detail) {
    WorkloadDetail copy = WorkloadDetail.newBuilder(detail).build();
    recode(copy.getSteps(), true);
    byte[] plain = EventCodec.of(WorkloadDetail.class).encode(copy);
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (OutputStream out = new DeflaterOutputStream(packed)) {
      out.write(plain);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return plain.length > MOST_DETAIL_BYTES || packed.size() > MOST_PACKED_BYTES
        ? null
        : ByteBuffer.wrap(packed.toByteArray());
  }

  public static WorkloadDetail unpack(WorkloadRecord workload) {
    byte[] packed = new byte[workload.getDetail().remaining()];
    if (packed.length == 0) {
      return new WorkloadDetail("{}", List.of(), Map.of());
    }
    workload.getDetail().duplicate().get(packed);
    try (InputStream in = new InflaterInputStream(new ByteArrayInputStream(packed))) {
      WorkloadDetail detail =
          EventCodec.of(WorkloadDetail.class).decode(in.readNBytes(MOST_DETAIL_BYTES));
      recode(detail.getSteps(), false);
      return detail;
    } catch (IOException | BadInputException e) {
      throw BadInputException.of("the run's workload is damaged", e);
    }
  }

  /** Packed, each number that rises is its difference from what the step before suggests. */
  private static void recode(List<WorkloadStep> steps, boolean packing) {
    Delta step = new Delta(packing);
    Delta place = new Delta(packing);
    Delta context = new Delta(packing);
    Delta baselineNs = new Delta(packing);
    Delta profiledNs = new Delta(packing);
    for (WorkloadStep each : steps) {
      each.setStep(step.next(each.getStep()));
      each.setStepInRepeat(place.next(each.getStepInRepeat()));
      if (each.getContextLength() != null) {
        each.setContextLength(context.next(each.getContextLength()));
      }
      recode(each.getBaseline(), baselineNs);
      recode(each.getProfiled(), profiledNs);
    }
  }

  private static void recode(@Nullable StageStep stage, Delta clockNs) {
    if (stage != null && stage.getStartNs() != null && stage.getEndNs() != null) {
      stage.setStartNs(clockNs.next(stage.getStartNs()));
      clockNs.last += stage.getWallNs();
      stage.setEndNs(clockNs.next(stage.getEndNs()));
    }
  }

  private static final class Delta {
    private final boolean packing;
    private long last;

    Delta(boolean packing) {
      this.packing = packing;
    }

    long next(long value) {
      long result = packing ? value - last : value + last;
      last = packing ? value : result;
      return result;
    }
  }
}
