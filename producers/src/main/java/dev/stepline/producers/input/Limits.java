package dev.stepline.producers.input;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;

/** How much a file may hold, as docs/inputs.md states it. Each is well above real use. */
public final class Limits {
  /** As it is stored, and again once it is decompressed. */
  public static final long FILE_BYTES = 64_000_000_000L;

  /** Real traces expand 10 to 30 times. Only a few bytes repeated without end reach this. */
  public static final int EXPANSION = 200;

  public static final long BYTES_OF_ANY_EXPANSION = 16_000_000;

  /** One event, one field outside the events, or one text in SQLite. */
  public static final int VALUE_BYTES = 16_000_000;

  /** A row of CSV, or a cell of a step table in JSON. */
  public static final int ROW_BYTES = 1_000_000;

  public static final int NESTING = 100;

  /** The GPU work, calls and operators of one process, or the rows of a table or log. */
  public static final long EVENTS = 100_000_000;

  public static final int STEPS_IN_TRACE = 1_000_000;
  public static final int GPUS = 1024;
  public static final long NAME_CHARS_IN_PROCESS = 40_000_000;

  private Limits() {}

  /** Such as "it has over 1,024 GPUs, which is the limit". */
  public static BadInputException exceeded(String subject, long limit, String unit) {
    return new BadInputException(
        subject + " over " + Text.number(limit) + " " + unit + ", which is the limit");
  }

  public static BadInputException exceededBytes(String subject, long limit) {
    return limit >= 1_000_000_000
        ? exceeded(subject, limit / 1_000_000_000, "GB")
        : exceeded(subject, limit / 1_000_000, "MB");
  }
}
