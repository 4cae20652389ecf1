package dev.stepline.connectors.result;

import dev.stepline.schemas.JsonOut;
import java.util.List;
import java.util.Locale;
import org.apache.avro.Schema;
import org.apache.avro.generic.IndexedRecord;
import org.jspecify.annotations.Nullable;

/** Writes Avro records as JSON objects, with their fields' names in snake case. */
public final class RecordJson {
  private RecordJson() {}

  /** A record, a list of them, or a plain value. */
  public static void write(JsonOut json, @Nullable Object value) {
    if (value instanceof IndexedRecord record) {
      json.object(
          () -> {
            for (Schema.Field field : record.getSchema().getFields()) {
              write(
                  json.name(field.name().replaceAll("[A-Z]", "_$0").toLowerCase(Locale.ROOT)),
                  record.get(field.pos()));
            }
          });
    } else if (value instanceof List<?> items) {
      json.array(items, item -> write(json, item));
    } else {
      json.value(value instanceof Double real && !Double.isFinite(real) ? null : value);
    }
  }
}
