package dev.stepline.producers.spool;

import dev.stepline.schemas.BadInputException;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.avro.specific.SpecificRecord;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;

/**
 * One temporary file of pages, which keeps an import's size off the heap. On Unix it has no name,
 * so nothing is left behind however the process ends.
 */
public final class Spool implements AutoCloseable {
  private final FileChannel file;
  private final TemporarySpace space = new TemporarySpace();
  private final List<Path> folders = new CopyOnWriteArrayList<>();
  private long sizeBytes;

  /** Where some bytes are. */
  public record Page(long offset, int bytes) {}

  public Spool() {
    try {
      file =
          FileChannel.open(
              Files.createTempFile("stepline-", ".spool"),
              StandardOpenOption.READ,
              StandardOpenOption.WRITE,
              StandardOpenOption.DELETE_ON_CLOSE);
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
  }

  public <T extends SpecificRecord> Sequence<T> sequence(Class<T> type) {
    return new Sequence<>(this, type);
  }

  /** For an import's own files. It is deleted when this is closed. */
  public Path temporaryFolder() {
    try {
      Path folder = Files.createTempDirectory("stepline-input-");
      folders.add(folder);
      return folder;
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
  }

  public Page write(ByteBuffer bytes) {
    space.take(bytes.remaining());
    Page page = new Page(sizeBytes, bytes.remaining());
    try {
      while (bytes.hasRemaining()) {
        sizeBytes += file.write(bytes, sizeBytes);
      }
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
    return page;
  }

  public ByteBuffer read(Page page) {
    ByteBuffer bytes = ByteBuffer.allocate(page.bytes());
    try {
      while (bytes.hasRemaining()) {
        if (file.read(bytes, page.offset() + bytes.position()) < 0) {
          throw new EOFException();
        }
      }
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
    return bytes.flip();
  }

  @Override
  public void close() {
    IOUtils.closeQuietly(file);
    folders.forEach(folder -> FileUtils.deleteQuietly(folder.toFile()));
  }
}
