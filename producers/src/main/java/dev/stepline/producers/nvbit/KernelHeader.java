package dev.stepline.producers.nvbit;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Geometry;
import dev.stepline.schemas.avro.TracedLaunch;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The {@code -key = value} lines at the top of an Accel-Sim kernel file. */
final class KernelHeader {
  static final String FIRST_KEY = "-kernel name";

  private static final int LATEST_VERSION = 6;
  private static final int MOST_KEYS = 100;

  private final Map<String, String> values = new HashMap<>();

  void add(String line) {
    int equals = line.indexOf('=');
    if (equals > 0 && values.size() < MOST_KEYS) {
      values.put(
          line.substring(1, equals).strip().toLowerCase(Locale.ROOT),
          line.substring(equals + 1).strip());
    }
  }

  boolean hasName() {
    return values.containsKey("kernel name");
  }

  /** The tracer's, or 0 when the header has none. */
  int version() {
    String text = values.getOrDefault("accelsim tracer version", "");
    int version = text.matches("\\d{1,9}(\\..*)?") ? Integer.parseInt(text.split("\\.", -1)[0]) : 0;
    if (version > LATEST_VERSION) {
      throw new BadInputException(
          "it is from tracer version "
              + version
              + "; Stepline reads versions up to "
              + LATEST_VERSION);
    }
    return version;
  }

  /** The launch as it was listed, with all that the header adds. */
  TracedLaunch describe(TracedLaunch listed) {
    Geometry geometry =
        Geometry.of(
            (values.get("grid dim") + "," + values.get("block dim")).replaceAll("[()]", ""));
    return TracedLaunch.newBuilder(listed)
        .setName(LaunchWriter.limited(values.getOrDefault("kernel name", listed.getName())))
        .setGeometry(geometry == null ? listed.getGeometry() : geometry.text())
        .setBinaryVersion(whole("binary version"))
        .setRegisters(whole("nregs"))
        .setSharedBase(address("shmem base_addr"))
        .setLocalBase(address("local mem base_addr"))
        .build();
  }

  @Nullable Integer kernelId() {
    return whole("kernel id");
  }

  private @Nullable Integer whole(String key) {
    String value = values.getOrDefault(key, "");
    return value.matches("\\d{1,9}") ? Integer.valueOf(value) : null;
  }

  private long address(String key) {
    String value = values.getOrDefault(key, "");
    return value.matches("0x\\p{XDigit}{1,16}")
        ? Long.parseUnsignedLong(value.substring(2), 16)
        : 0;
  }
}
