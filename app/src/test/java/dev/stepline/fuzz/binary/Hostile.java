package dev.stepline.fuzz.binary;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumWriter;

/** What must hold for any bytes, and wrappers that get a fuzzer past checksums and compression. */
final class Hostile {
  /** All that is allocated, not just what is held at once. */
  private static final long MOST_ALLOCATED_BYTES = 96L << 20;

  private static final byte[] SYNC = "sixteen of these".getBytes(UTF_8);

  private Hostile() {}

  /** The reader may refuse its input, and may do nothing else that is unusual. */
  static void read(Runnable reader) {
    // The first time can include the loading of classes.
    if (allocatedBy(reader) > MOST_ALLOCATED_BYTES) {
      assertThat(allocatedBy(reader)).isLessThan(MOST_ALLOCATED_BYTES);
    }
  }

  private static long allocatedBy(Runnable reader) {
    var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long before = threads.getCurrentThreadAllocatedBytes();
    try {
      reader.run();
    } catch (BadInputException refused) {
      assertThat(refused.getMessage()).isNotBlank();
    }
    return threads.getCurrentThreadAllocatedBytes() - before;
  }

  /** Each piece follows its length, in two bytes. */
  static List<byte[]> pieces(byte[] data) {
    List<byte[]> pieces = new ArrayList<>();
    for (ByteBuffer rest = ByteBuffer.wrap(data); rest.remaining() > Short.BYTES; ) {
      byte[] piece = new byte[Math.min(Short.toUnsignedInt(rest.getShort()), rest.remaining())];
      rest.get(piece);
      pieces.add(piece);
    }
    return pieces;
  }

  /** A sound container with each of these as a record, in a block of its own. */
  static byte[] container(Schema schema, CodecFactory codec, List<byte[]> records)
      throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (var file = new DataFileWriter<>(new GenericDatumWriter<>())) {
      file.setCodec(codec)
          .setMeta(RecordingFile.VERSION_KEY, RecordingFile.FORMAT_VERSION)
          .setMeta(RecordingFile.WRITER_KEY, RecordingFile.AGENT)
          .create(schema, bytes, SYNC);
      for (byte[] record : records) {
        file.appendEncoded(ByteBuffer.wrap(record));
        file.sync();
      }
    }
    return bytes.toByteArray();
  }

  /** A file of the agent whose entries are these pieces, with their checksums. */
  static byte[] agentFile(byte[] data) throws IOException {
    List<byte[]> entries = new ArrayList<>();
    for (byte[] piece : pieces(data)) {
      CRC32 sum = new CRC32();
      sum.update(piece);
      entries.add(
          ByteBuffer.allocate(piece.length + Integer.BYTES)
              .put(piece)
              .putInt((int) sum.getValue())
              .array());
    }
    return container(RecordingEntry.getClassSchema(), CodecFactory.nullCodec(), entries);
  }

  /** The header of Avro's single-object encoding, and then this body. */
  static byte[] singleObject(Schema schema, byte[] body) {
    return ByteBuffer.allocate(10 + body.length)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putShort((short) 0x01C3)
        .putLong(SchemaNormalization.parsingFingerprint64(schema))
        .put(body)
        .array();
  }
}
