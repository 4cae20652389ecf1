package dev.stepline.workflow;

import java.util.Locale;

/** The stages of a profile, in their order. Each is a fresh process with a folder of its own. */
enum ProfileStage {
  BASELINE,
  PROFILED,
  BASELINE_AFTER,
  TRACED;

  String key() {
    return name().toLowerCase(Locale.ROOT);
  }

  String stepsFile() {
    return this == TRACED ? "trace_steps.json" : "steps.json";
  }

  boolean isWanted(ProfileOptions options) {
    return switch (this) {
      case BASELINE -> options.baseline();
      case PROFILED -> options.profiled();
      case BASELINE_AFTER -> options.interleave();
      case TRACED -> options.traceSteps() != null;
    };
  }
}
