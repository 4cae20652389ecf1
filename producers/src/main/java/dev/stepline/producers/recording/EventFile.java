package dev.stepline.producers.recording;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.events.EventOutlet;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.RecordingEnd;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import org.apache.avro.specific.SpecificRecord;
import org.apache.commons.io.IOUtils;

/** The agent's file: a recording in one file, which a later agent appends to. */
public final class EventFile implements EventOutlet {
  private final Path path;
  private final FileChannel file;
  private final RecordingFile writer;

  public EventFile(Path path) {
    this.path = path;
    try {
      Files.createDirectories(requireNonNullElse(path.toAbsolutePath().getParent(), path));
      file = FileChannel.open(path, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    } catch (IOException e) {
      throw BadInputException.of(path, e);
    }
    try {
      writer = open();
    } catch (IOException | OverlappingFileLockException | BadInputException e) {
      IOUtils.closeQuietly(file);
      throw BadInputException.of(path, e);
    }
  }

  private RecordingFile open() throws IOException {
    // Closing any other handle on the file would undo the lock, so it is read first.
    byte[] header = file.size() == 0 ? null : headerOfExisting();
    if (file.tryLock() == null) {
      throw new BadInputException("another agent is writing to it");
    }
    OutputStream out = Channels.newOutputStream(file);
    if (header == null) {
      return RecordingFile.create(out, Map.of(RecordingFile.WRITER_KEY, RecordingFile.AGENT));
    }
    file.truncate(file.position());
    return RecordingFile.appendTo(header, out);
  }

  /** Also moves past the last whole block, so that only a tail which a killed agent left is cut. */
  private byte[] headerOfExisting() {
    try (InputStream in = new BufferedInputStream(Files.newInputStream(path));
        InputStream again = Files.newInputStream(path)) {
      AvroHeader header = new AvroHeader(in);
      if (!header.hasSchema(RecordingEntry.getClassSchema())
          || !RecordingFile.AGENT.equals(header.text(RecordingFile.WRITER_KEY))) {
        throw new IOException("another schema or writer");
      }
      file.position(
          header.sizeBytes()
              + RecordingFile.scan(RecordingFile.blocks(header, in), entry -> {}).wholeUntil());
      return again.readNBytes((int) header.sizeBytes());
    } catch (IOException | BadInputException e) {
      throw new BadInputException(
          "it exists, and is not a file that this version of the agent wrote");
    }
  }

  @Override
  public void accept(SpecificRecord event) {
    try {
      if (!(event instanceof CaptureRequest)) {
        writer.append(RecordingFile.entry(System.currentTimeMillis(), event));
      }
    } catch (IOException e) {
      throw failure(e);
    }
  }

  @Override
  public void flush() {
    try {
      writer.flush();
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private UncheckedIOException failure(IOException cause) {
    return new UncheckedIOException(
        new IOException(path + ": " + BadInputException.describe(cause)));
  }

  @Override
  public void close() {
    Closeable end =
        () -> writer.append(RecordingFile.entry(System.currentTimeMillis(), new RecordingEnd()));
    IOUtils.closeQuietly(end, writer, file);
  }
}
