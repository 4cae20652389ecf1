package dev.stepline.topology;

/** Kafka refuses a large record only later, on another thread, and that stops every run. */
final class RecordSize {
  /** Kafka's default limit, less room for the key and the schema's header. */
  private static final int MOST_VALUE_BYTES = 1_000_000;

  private RecordSize() {}

  static byte[] checked(byte[] value) {
    if (value.length > MOST_VALUE_BYTES) {
      throw new IllegalStateException(
          "a record of " + value.length + " bytes is too large for Kafka");
    }
    return value;
  }
}
