package dev.stepline.producers.input;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.GZIPInputStream;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.apache.commons.io.input.ProxyInputStream;
import org.apache.commons.io.input.ReaderInputStream;

/** A user's file, with gzip, byte order marks and UTF-16 taken off. */
public final class InputFile implements AutoCloseable {
  private static final int HEAD_BYTES = 64 * 1024;
  private static final int BUFFER_BYTES = 64 * 1024;

  private final Path path;
  private final Progress progress;
  private final List<Path> temporaries = new ArrayList<>();
  private final List<Progress.Task> tasks = new ArrayList<>();

  /** The path itself, or a copy when it is a pipe, which can be read only once. */
  private final Path source;

  private final boolean gzip;
  private final String head;

  public InputFile(Path path, Progress progress) throws IOException {
    this.path = path;
    this.progress = progress;
    try (InputStream in = Files.newInputStream(path)) {
      source = Files.isRegularFile(path) ? path : temporaryCopy(in);
    }
    try (InputStream in = Files.newInputStream(source)) {
      gzip = in.read() == 0x1f && in.read() == 0x8b;
    }
    try (InputStream in = asUtf8(Files.newInputStream(source))) {
      head = new String(in.readNBytes(HEAD_BYTES), UTF_8);
    }
  }

  public Path path() {
    return path;
  }

  public String name() {
    return Text.shorten(String.valueOf(path.getFileName()), 120);
  }

  /** The first 64 KB as text. */
  public String head() {
    return head;
  }

  /** The content as UTF-8. Reading it moves a progress bar. */
  public InputStream open() throws IOException {
    Progress.Task task = startTask(Files.size(source));
    return asUtf8(
        new ProxyInputStream(Files.newInputStream(source)) {
          private long bytesRead;

          @Override
          protected void afterRead(int bytes) {
            bytesRead += Math.max(0, bytes);
            task.reach(bytesRead);
          }
        });
  }

  /** A progress bar that ends when this file is closed. */
  public Progress.Task startTask(long total) {
    Progress.Task task = progress.start("Reading " + Text.shorten(name(), 30), total);
    tasks.add(task);
    return task;
  }

  /** The content as an uncompressed file, for readers that seek. */
  public Path plainPath() throws IOException {
    if (!gzip) {
      return source;
    }
    try (InputStream in = open()) {
      return temporaryCopy(in);
    }
  }

  /** An empty file that is deleted when this one is closed. */
  public Path temporaryFile(String suffix) throws IOException {
    Path file = Files.createTempFile("stepline-", suffix);
    file.toFile().deleteOnExit();
    temporaries.add(file);
    return file;
  }

  private Path temporaryCopy(InputStream content) throws IOException {
    Path copy = temporaryFile(".input");
    try (OutputStream out = Files.newOutputStream(copy)) {
      content.transferTo(out);
    }
    return copy;
  }

  private InputStream asUtf8(InputStream raw) throws IOException {
    try {
      BOMInputStream text =
          BOMInputStream.builder()
              .setInputStream(gzip ? new GZIPInputStream(raw, BUFFER_BYTES) : raw)
              .setByteOrderMarks(
                  ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
              .get();
      if (!text.hasBOM() || text.hasBOM(ByteOrderMark.UTF_8)) {
        return text;
      }
      return ReaderInputStream.builder()
          .setReader(new InputStreamReader(text, Charset.forName(text.getBOMCharsetName())))
          .setCharset(UTF_8)
          .get();
    } catch (IOException e) {
      raw.close();
      throw e;
    }
  }

  @Override
  public void close() throws IOException {
    tasks.forEach(Progress.Task::close);
    for (Path file : temporaries) {
      Files.deleteIfExists(file);
    }
  }
}
