package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.RuleId;

/** One diagnostic of a load test. Its class comment is its specification. */
interface Check {
  RuleId id();

  CheckResult ofTest(Tested test);
}
