package dev.stepline.analysis.reconcile;

import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.StepTimeline;

/** The corrections that leave a step as measured. */
public final class Corrections {
  private Corrections() {}

  public static Correction none(StepTimeline step, String reason) {
    return new Correction(
        CorrectionMode.NONE, 0, null, step.getWallNs(), null, null, false, reason);
  }
}
