package dev.stepline.schemas;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.EntryChecksum;
import dev.stepline.schemas.avro.RecordingEnd;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.Consumer;
import java.util.zip.CRC32;
import java.util.zip.Deflater;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.file.SeekableByteArrayInput;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificDatumWriter;
import org.apache.avro.specific.SpecificRecord;

/** Writes and reads one file of a recording, or the agent's file: entries in an Avro container. */
public final class RecordingFile implements Closeable {
  public static final int FORMAT_VERSION = 1;
  public static final String VERSION_KEY = "stepline.format_version";

  /** The command that wrote it. */
  public static final String WRITER_KEY = "stepline.writer";

  public static final String AGENT = "agent";

  private static final int CHECKSUM_BYTES = 4;

  private final DataFileWriter<RecordingEntry> blocks;
  private final DatumWriter<RecordingEntry> fields;
  private final ByteArrayOutputStream entryBytes = new ByteArrayOutputStream();
  private final BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(entryBytes, null);

  /**
   * What a pass over a file found.
   *
   * @param wholeUntil where its last whole block ends, counted from the end of the header
   * @param damagedStretches those that a whole block follows
   * @param cutOff other bytes follow its last whole block
   * @param ended its last entry is a {@link RecordingEnd}
   */
  public record Scan(
      long entries, long wholeUntil, int damagedStretches, boolean cutOff, boolean ended) {}

  private RecordingFile() {
    AvroTrust.ensure();
    fields = new SpecificDatumWriter<>(RecordingEntry.class);
    blocks = new DataFileWriter<>(fields);
  }

  /** Deflate is the codec that every Avro reader has. */
  public static RecordingFile create(OutputStream out, Map<String, String> metadata)
      throws IOException {
    RecordingFile file = new RecordingFile();
    metadata.forEach(file.blocks::setMeta);
    file.blocks
        .setMeta(VERSION_KEY, FORMAT_VERSION)
        .setCodec(CodecFactory.deflateCodec(Deflater.BEST_SPEED))
        .create(RecordingEntry.getClassSchema(), out);
    return file;
  }

  /** Goes on with a file that has this header and today's schema. */
  public static RecordingFile appendTo(byte[] header, OutputStream out) throws IOException {
    RecordingFile file = new RecordingFile();
    file.blocks.appendTo(new SeekableByteArrayInput(header), out);
    return file;
  }

  /** An entry whose checksum is left to {@link #append}. */
  public static RecordingEntry entry(long publishedMs, SpecificRecord content) {
    return new RecordingEntry(publishedMs, null, null, content, new EntryChecksum());
  }

  public void append(RecordingEntry entry) throws IOException {
    entryBytes.reset();
    fields.write(entry, encoder);
    encoder.flush();
    byte[] bytes = entryBytes.toByteArray();
    int end = bytes.length - CHECKSUM_BYTES;
    blocks.appendEncoded(ByteBuffer.wrap(bytes).putInt(end, checksum(bytes, 0, end)));
  }

  /** Ends the open block, so that a crash costs nothing that came before. */
  public void flush() throws IOException {
    blocks.flush();
  }

  @Override
  public void close() throws IOException {
    blocks.close();
  }

  /** The blocks after a header. It fails unless this release can read them. */
  public static AvroBlocks<RecordingEntry> blocks(AvroHeader header, InputStream in) {
    String version = requireNonNullElse(header.text(VERSION_KEY), "");
    if (!version.matches("[1-9]\\d{0,8}")) {
      throw new BadInputException("not a Stepline recording");
    } else if (Integer.parseInt(version) > FORMAT_VERSION) {
      throw new BadInputException("format version " + version + " needs a newer Stepline");
    }
    return new AvroBlocks<>(header, RecordingEntry.class, in, RecordingFile::isIntact);
  }

  /** Gives the entries of every whole block, but for the ends. */
  public static Scan scan(AvroBlocks<RecordingEntry> blocks, Consumer<RecordingEntry> taker)
      throws IOException {
    long entries = 0;
    long wholeUntil = 0;
    int damagedStretches = 0;
    boolean inDamage = false;
    boolean ended = false;
    for (var block = blocks.next(); block != null; block = blocks.next()) {
      if (block.fault() == null) {
        damagedStretches += inDamage ? 1 : 0;
        wholeUntil = blocks.offset();
      }
      inDamage = block.fault() != null;
      for (RecordingEntry entry : block.records()) {
        ended = entry.getContent() instanceof RecordingEnd;
        if (!ended) {
          entries++;
          taker.accept(entry);
        }
      }
    }
    return new Scan(entries, wholeUntil, damagedStretches, inDamage, ended && !inDamage);
  }

  private static boolean isIntact(byte[] block, int from, int to) {
    int end = to - CHECKSUM_BYTES;
    return end >= from && ByteBuffer.wrap(block).getInt(end) == checksum(block, from, end);
  }

  private static int checksum(byte[] bytes, int from, int to) {
    CRC32 sum = new CRC32();
    sum.update(bytes, from, to - from);
    return (int) sum.getValue();
  }
}
