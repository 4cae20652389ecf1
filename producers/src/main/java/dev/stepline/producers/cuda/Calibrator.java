package dev.stepline.producers.cuda;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Spread;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Measures what a GPU reaches, in a process of its own. */
public final class Calibrator {
  private static final Duration LIMIT = Duration.ofMinutes(3);
  private static final CudaProcess PROCESS =
      new CudaProcess("calibrate", CalibrationRun.class, List.of());

  /**
   * Which GPU, and with what.
   *
   * @param device CUDA's number for it, among the visible ones
   * @param cublasLt the library's file; null to look where the loader does
   * @param evenIfInUse measure a GPU whose memory another process holds
   */
  public record Options(int device, @Nullable Path cublasLt, boolean evenIfInUse) {}

  private Calibrator() {}

  /** Throws BadInputException, saying what is missing and how to fix it. */
  public static Calibration measure(Options options) {
    return measure(options, Map.of());
  }

  static Calibration measure(Options options, Map<String, String> moreVariables) {
    Path library = options.cublasLt();
    if (library != null && !Files.isRegularFile(library)) {
      throw new BadInputException(library + ": no such file; give the file libcublasLt.so.*");
    }
    Properties answers =
        PROCESS.run(
            List.of(
                Integer.toString(options.device()),
                library == null ? "" : library.toAbsolutePath().toString(),
                Boolean.toString(options.evenIfInUse())),
            moreVariables,
            LIMIT);
    Map<Calibration.Figure, Spread> figures = new EnumMap<>(Calibration.Figure.class);
    Map<Calibration.Figure, String> missing = new EnumMap<>(Calibration.Figure.class);
    for (Calibration.Figure figure : Calibration.Figure.values()) {
      String samples = answers.getProperty(figure.key());
      if (samples == null) {
        missing.put(figure, answers.getProperty(CalibrationRun.WHY + figure.key()));
      } else {
        figures.put(
            figure,
            Spread.of(
                Arrays.stream(samples.split(",", -1)).mapToDouble(Double::parseDouble).toArray()));
      }
    }
    Map<String, String> versions = new TreeMap<>();
    for (String name : List.of(CalibrationRun.CUDA, CalibrationRun.CUBLAS)) {
      if (answers.containsKey(name)) {
        versions.put(name, answers.getProperty(name));
      }
    }
    return new Calibration(
        answers.getProperty(CalibrationRun.GPU),
        Instant.now().truncatedTo(ChronoUnit.SECONDS).toString(),
        versions,
        figures,
        missing);
  }
}
