package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.avro.StreamKind;

/** A diagnostic that also applies with no client, from a run's GPU samples or its metrics. */
interface LiveCheck extends Check {
  /** NVML or METRICS. */
  StreamKind needs();

  CheckResult ofWindow(Window window);
}
