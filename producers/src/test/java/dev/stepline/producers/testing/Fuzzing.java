package dev.stepline.producers.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;

/** What holds for the reading of any file, however odd. */
public final class Fuzzing {
  /** Jazzer's own hooks allocate too. */
  private static final long ALLOWED_BYTES = 40_000_000;

  private static final long ALLOWED_BYTES_PER_BYTE = 5_000;

  public interface FileCheck {
    void accept(Path file, Spool spool) throws IOException;
  }

  private Fuzzing() {}

  /** The file is read, or refused in one line, without allocating out of proportion. */
  public static void withFile(byte[] data, FileCheck check) throws IOException {
    boolean gzip = data.length > 0 && data[0] == 0x1f;
    long allowedBytes = ALLOWED_BYTES + ALLOWED_BYTES_PER_BYTE * data.length * (gzip ? 1_000 : 1);
    // The first reading may also have loaded classes.
    if (allocatedBytes(data, check) > allowedBytes) {
      assertThat(allocatedBytes(data, check)).isLessThan(allowedBytes);
    }
  }

  private static long allocatedBytes(byte[] data, FileCheck check) throws IOException {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Path file = Files.write(Files.createTempFile("stepline-", ".fuzz"), data);
    long before = threads.getCurrentThreadAllocatedBytes();
    try (Spool spool = new Spool()) {
      check.accept(file, spool);
    } catch (BadInputException refusal) {
      assertThat(refusal.getMessage()).isNotBlank().doesNotContain("\n");
    } finally {
      Files.delete(file);
    }
    return threads.getCurrentThreadAllocatedBytes() - before;
  }

  /** The same for one reader, with a check of what it found. */
  public static void read(byte[] data, FormatReader reader, Consumer<FileContents> check)
      throws IOException {
    withFile(
        data,
        (path, spool) -> {
          FileContents contents = new FileContents(ImportOptions.defaults(), spool);
          try (InputFile file = new InputFile(path, Progress.NONE)) {
            if (!reader.recognises(file)) {
              return;
            }
            reader.read(file, contents);
          } catch (IOException | UncheckedIOException e) {
            throw BadInputException.of(path, e);
          }
          check.accept(contents);
        });
  }
}
