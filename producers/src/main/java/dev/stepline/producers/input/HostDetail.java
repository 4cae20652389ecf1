package dev.stepline.producers.input;

/** How much to gather of a trace's host side, beyond what steps need. Each level costs time. */
public enum HostDetail {
  NONE,
  /** The trace's span and its host time. */
  TOTALS,
  /** Those, and the operator tables. */
  TABLES
}
