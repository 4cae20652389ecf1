package dev.stepline.workflow;

import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.yardstick.YardstickStore;
import dev.stepline.producers.cuda.Calibrator;
import dev.stepline.schemas.Calibration;
import org.jspecify.annotations.Nullable;

/** The Java API of {@code stepline operators calibrate}. */
public final class Calibrations {
  private final S3Options s3;

  /** With where it was stored, if it was. */
  public record Result(Calibration calibration, @Nullable String stored) {}

  public Calibrations(S3Options s3) {
    this.s3 = s3;
  }

  /** The store is a yardstick's folder or {@code s3://bucket/prefix}; null stores nothing. */
  public Result measure(Calibrator.Options options, @Nullable String store) {
    if (store == null) {
      return new Result(Calibrator.measure(options), null);
    }
    try (YardstickStore yardstick = new YardstickStore(store, s3)) {
      yardstick.requireWritable();
      Calibration measured = Calibrator.measure(options);
      return new Result(measured, yardstick.store(measured));
    }
  }
}
