package dev.stepline.connectors.report;

import dev.stepline.connectors.QuickGzip;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.LongColumn;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.Base64;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/** Bytes inside a page: gzip, then Base64. */
final class Packed {
  private Packed() {}

  static String text(byte[] content) {
    return Base64.getEncoder().encodeToString(QuickGzip.of(content));
  }

  /** A JSON object with these fields. */
  static String object(Consumer<JsonOut> writeFields) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (JsonOut json = JsonOut.compact(bytes)) {
      json.object(() -> writeFields.accept(json));
    }
    return text(bytes.toByteArray());
  }

  /** A field that holds a {@link LongColumn}. */
  static void column(JsonOut json, String name, int rows, IntToLongFunction valueOfRow) {
    var column = new LongColumn.Writer();
    IntStream.range(0, rows).mapToLong(valueOfRow).forEach(column::add);
    ByteBuffer written = column.toBytes();
    byte[] bytes = new byte[written.remaining()];
    written.get(bytes);
    json.field(name, text(bytes));
  }
}
