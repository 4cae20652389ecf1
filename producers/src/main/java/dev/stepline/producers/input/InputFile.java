package dev.stepline.producers.input;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.spool.TemporarySpace;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PushbackInputStream;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.apache.commons.io.input.ProxyInputStream;
import org.apache.commons.io.input.ReadAheadInputStream;
import org.apache.commons.io.input.ReaderInputStream;

/**
 * A user's file, with gzip, byte order marks and UTF-16 taken off. It is read once from start to
 * end, so a pipe needs no copy.
 */
public final class InputFile implements AutoCloseable {
  private static final int HEAD_BYTES = 64 * 1024;
  private static final int READ_AHEAD_BYTES = 512 * 1024;
  private static final byte[] GZIP = {0x1f, (byte) 0x8b};

  private final Path path;
  private final Progress progress;
  private final List<Path> temporaries = new ArrayList<>();
  private final List<Progress.Task> tasks = new ArrayList<>();
  private final long sizeBytes;
  private final CountedInput stored;
  private final boolean gzip;
  private InputStream content;
  private final String head;
  private boolean opened;

  public InputFile(Path path, Progress progress) throws IOException {
    this.path = path;
    this.progress = progress;
    sizeBytes = Files.isRegularFile(path) ? Files.size(path) : 0;
    if (sizeBytes > Limits.FILE_BYTES) {
      throw Limits.exceededBytes("it is", Limits.FILE_BYTES);
    }
    var raw = new PushbackInputStream(Files.newInputStream(path), GZIP.length);
    try {
      gzip = startsWith(raw, GZIP);
      stored = new CountedInput(raw);
      var plain = new PushbackInputStream(gzip ? new BoundedGzip(stored) : stored, GZIP.length);
      if (startsWith(plain, GZIP)) {
        throw new BadInputException("it is gzip inside gzip, and the limit is one layer");
      }
      var text = new PushbackInputStream(asUtf8(plain), HEAD_BYTES);
      head = new String(peek(text, HEAD_BYTES), UTF_8);
      content = text;
    } catch (IOException | BadInputException e) {
      raw.close();
      throw e;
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

  /** The content as UTF-8; only once. Reading it moves a progress bar. */
  public InputStream open() {
    if (opened) {
      throw new IllegalStateException(path + " has been read already");
    }
    opened = true;
    stored.reportTo(startTask(sizeBytes));
    return content;
  }

  /**
   * The same, read and decompressed on another core. A fault may then come before the bytes that
   * precede it, so this is for readers that take all or nothing.
   */
  public InputStream openReadingAhead() throws IOException {
    InputStream in = open();
    // Not for a pipe, where closing would wait for the writer.
    if (sizeBytes > READ_AHEAD_BYTES) {
      InputStream strict =
          new ProxyInputStream(in) {
            /** The reader would take an EOFException for a proper end. */
            @Override
            protected void handleIOException(IOException e) throws IOException {
              throw new IOException(e);
            }
          };
      content =
          ReadAheadInputStream.builder()
              .setInputStream(strict)
              .setBufferSize(READ_AHEAD_BYTES)
              .get();
    }
    return content;
  }

  /** A progress bar that ends when this file is closed. */
  public Progress.Task startTask(long total) {
    Progress.Task task = progress.start("Reading " + Text.shorten(name(), 30), total);
    tasks.add(task);
    return task;
  }

  /** In place of {@link #open}, for readers that seek: the content as an uncompressed file. */
  public Path plainPath() throws IOException {
    if (!gzip && Files.isRegularFile(path)) {
      return path;
    }
    Path copy = temporaryFile(".input");
    TemporarySpace space = new TemporarySpace();
    try (InputStream in = open();
        OutputStream out = Files.newOutputStream(copy)) {
      byte[] chunk = new byte[HEAD_BYTES];
      for (int count = in.read(chunk); count >= 0; count = in.read(chunk)) {
        space.take(count);
        out.write(chunk, 0, count);
      }
    }
    return copy;
  }

  /** An empty file that is deleted when this one is closed. */
  public Path temporaryFile(String suffix) throws IOException {
    Path file = Files.createTempFile("stepline-", suffix);
    file.toFile().deleteOnExit();
    temporaries.add(file);
    return file;
  }

  private static boolean startsWith(PushbackInputStream in, byte[] magic) throws IOException {
    return Arrays.equals(peek(in, magic.length), magic);
  }

  private static byte[] peek(PushbackInputStream in, int count) throws IOException {
    byte[] bytes = in.readNBytes(count);
    in.unread(bytes);
    return bytes;
  }

  /** Takes off a byte order mark, and UTF-16. */
  public static InputStream asUtf8(InputStream plain) throws IOException {
    BOMInputStream text =
        BOMInputStream.builder()
            .setInputStream(plain)
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get();
    if (!text.hasBOM() || text.hasBOM(ByteOrderMark.UTF_8)) {
      return text;
    }
    return ReaderInputStream.builder()
        .setReader(new InputStreamReader(text, Charset.forName(text.getBOMCharsetName())))
        .setCharset(UTF_8)
        .get();
  }

  @Override
  public void close() throws IOException {
    content.close();
    tasks.forEach(Progress.Task::close);
    for (Path file : temporaries) {
      Files.deleteIfExists(file);
    }
  }
}
