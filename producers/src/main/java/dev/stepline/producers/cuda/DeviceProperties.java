package dev.stepline.producers.cuda;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;

/** What the CUDA driver says of each GPU, the hidden ones included. */
public final class DeviceProperties {
  /** Without persistence mode the driver takes seconds to wake each GPU. */
  private static final Duration LIMIT = Duration.ofSeconds(60);

  private static final CudaProcess PROCESS =
      new CudaProcess("device properties", DeviceQuery.class, List.of("CUDA_VISIBLE_DEVICES"));

  private DeviceProperties() {}

  /**
   * Properties by GPU UUID ({@code GPU-…}); one that the driver does not give is absent.
   *
   * @throws BadInputException saying what is missing and how to fix it
   */
  public static Map<String, Map<String, Long>> read() {
    return read(Map.of(), LIMIT);
  }

  static void requireSupported(String system, String architecture) {
    PROCESS.requireSupported(system, architecture);
  }

  static Map<String, Map<String, Long>> read(Map<String, String> moreVariables, Duration limit) {
    Properties answers = PROCESS.run(List.of(), moreVariables, limit);
    Map<String, Map<String, Long>> byUuid = new TreeMap<>();
    for (String key : answers.stringPropertyNames()) {
      int dot = key.indexOf('.');
      byUuid
          .computeIfAbsent(key.substring(0, dot), unused -> new TreeMap<>())
          .put(key.substring(dot + 1), Long.valueOf(answers.getProperty(key)));
    }
    return byUuid;
  }
}
