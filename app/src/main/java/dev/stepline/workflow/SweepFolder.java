package dev.stepline.workflow;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonFaults;
import dev.stepline.schemas.JsonOut;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Stream;

/**
 * A sweep's folder.
 *
 * <pre>
 * cases/ID.json         what became of the case; written last, so it marks the case as done
 * traces/ID.trace.json  a measured case's Chrome trace
 * harness.log           what the libraries printed
 * </pre>
 */
public final class SweepFolder {
  /** A trace's top-level field with its case, timing and {@code machine}. */
  public static final String TRACE_FIELD = "steplineCase";

  /** Names the range of each timed iteration in a trace. Work outside them is not the case's. */
  public static final String ITERATION = "stepline_iteration";

  private static final JsonMapper JSON = new JsonMapper();
  private static final int MOST_RESULT_BYTES = 4 << 20;

  private final Path root;

  public SweepFolder(Path root) {
    this.root = root;
  }

  public static boolean isOne(Path folder) {
    return Files.isDirectory(folder.resolve("cases"));
  }

  public Path trace(SweepCase sweepCase) {
    return root.resolve("traces").resolve(sweepCase.id() + ".trace.json");
  }

  /** Every case that has an outcome, in the order of their names. */
  public List<CaseResult> results() {
    try (Stream<Path> files = Files.list(root.resolve("cases"))) {
      return files
          .filter(file -> file.toString().endsWith(".json"))
          .sorted()
          .map(SweepFolder::read)
          .toList();
    } catch (IOException e) {
      throw BadInputException.of(root, e);
    }
  }

  private static CaseResult read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      return CaseJson.readResult(JSON.readTree(in.readNBytes(MOST_RESULT_BYTES)));
    } catch (JsonProcessingException e) {
      throw new BadInputException(file + ": " + JsonFaults.describe(e), e);
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(file, e);
    }
  }

  Path log() {
    return root.resolve("harness.log");
  }

  /** Makes the folder, and keeps other sweeps out of it until the result is closed. */
  FileChannel claim() {
    try {
      Files.createDirectories(root.resolve("cases"));
      Files.createDirectories(root.resolve("traces"));
      FileChannel lock =
          FileChannel.open(
              root.resolve(".lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      if (!tryLock(lock)) {
        lock.close();
        throw new BadInputException(root + ": another sweep is writing to it");
      }
      return lock;
    } catch (IOException e) {
      throw Files.isRegularFile(root)
          ? new BadInputException(root + ": it is a file, not a folder", e)
          : BadInputException.of(root, e);
    }
  }

  private static boolean tryLock(FileChannel lock) throws IOException {
    try {
      return lock.tryLock() != null;
    } catch (OverlappingFileLockException heldInThisProcess) {
      return false;
    }
  }

  /** Removes what is left of an earlier try, so that no trace is ever beside another's result. */
  void forget(SweepCase sweepCase) {
    try {
      Files.deleteIfExists(resultFile(sweepCase));
      Files.deleteIfExists(trace(sweepCase));
      Files.deleteIfExists(Path.of(trace(sweepCase) + ".partial"));
    } catch (IOException e) {
      throw BadInputException.of(resultFile(sweepCase), e);
    }
  }

  void write(CaseResult result) {
    Path file = resultFile(result.sweepCase());
    Path partial = file.resolveSibling(file.getFileName() + ".partial");
    try {
      try (OutputStream bytes = Files.newOutputStream(partial);
          JsonOut out = JsonOut.indented(bytes)) {
        out.object(() -> CaseJson.writeFields(out, result));
      }
      Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException | UncheckedIOException e) {
      throw BadInputException.of(file, e);
    }
  }

  private Path resultFile(SweepCase sweepCase) {
    return root.resolve("cases").resolve(sweepCase.id() + ".json");
  }
}
