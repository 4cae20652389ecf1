package dev.stepline.schemas;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;

/**
 * Every version of a record type that may be in someone's topics, stores or files. They are the
 * resources {@code history/NAME.N.avsc} beside the generated class, numbered from 1.
 */
public final class SchemaHistory {
  private SchemaHistory() {}

  /** Oldest first. */
  public static List<Schema> versionsOf(Class<?> type) {
    List<Schema> versions = new ArrayList<>();
    while (true) {
      String name = "history/" + type.getSimpleName() + "." + (versions.size() + 1) + ".avsc";
      try (InputStream text = type.getResourceAsStream(name)) {
        if (text == null) {
          return versions;
        }
        versions.add(new Schema.Parser().parse(text));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  /** What stops a schema and any earlier version from reading each other's data. */
  public static List<String> conflicts(Schema current, List<Schema> versions) {
    List<String> conflicts = new ArrayList<>();
    for (Schema earlier : versions) {
      addConflicts(conflicts, "an older writer", current, earlier);
      addConflicts(conflicts, "an older reader", earlier, current);
    }
    return conflicts;
  }

  private static void addConflicts(List<String> into, String who, Schema reader, Schema writer) {
    SchemaCompatibility.checkReaderWriterCompatibility(reader, writer)
        .getResult()
        .getIncompatibilities()
        .forEach(c -> into.add("breaks " + who + ": " + c.getType() + " " + c.getMessage()));
  }
}
