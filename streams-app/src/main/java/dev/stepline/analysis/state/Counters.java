package dev.stepline.analysis.state;

import dev.stepline.schemas.Counter;

/** Where the parts of the analysis count what they drop. */
public interface Counters {
  void add(Counter counter, long amount);
}
