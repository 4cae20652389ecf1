package dev.stepline.schemas;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.Inflater;
import java.util.zip.InflaterInputStream;
import org.apache.avro.Schema;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.specific.SpecificData;
import org.apache.avro.specific.SpecificDatumReader;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * Reads the blocks of an Avro container file that may be cut off or damaged. Avro's own reader
 * believes a block's stated size, and stops at the first fault. This one splits at the sync
 * markers, so it holds only bytes that are there, and goes on after a bad block.
 *
 * <pre>count of records | size of the data | data | 16 bytes of sync marker</pre>
 */
public final class AvroBlocks<T extends SpecificRecord> {
  /** Packed or unpacked. Stepline's blocks are 64 KB, and one record more. */
  public static final int MOST_BLOCK_BYTES = 16 << 20;

  private static final int FIRST_BYTES = 64 * 1024;

  /** Judges a record by its bytes. */
  interface Check {
    boolean passes(byte[] block, int from, int to);
  }

  /**
   * One block, or a stretch of bytes that should have been one.
   *
   * @param records none unless it is whole
   * @param fault why it cannot be read; null when it is whole
   */
  public record Block<T>(List<T> records, @Nullable String fault) {
    public List<T> requireWhole() {
      if (fault != null) {
        throw new BadInputException(fault);
      }
      return records;
    }
  }

  private final InputStream in;
  private final byte[] sync;
  private final boolean deflated;
  private final DatumReader<T> reader;
  private final Check check;
  private byte[] buffer = new byte[FIRST_BYTES];
  private int start;
  private int filled;
  private long bytesRead;

  /** The stream stands at the start of a block. */
  public AvroBlocks(AvroHeader header, Class<T> type, InputStream in) {
    this(header, type, in, (block, from, to) -> true);
  }

  AvroBlocks(AvroHeader header, Class<T> type, InputStream in, Check check) {
    AvroTrust.ensure();
    SpecificData model = SpecificData.getForClass(type);
    Schema ours = model.getSchema(type);
    this.reader = new SpecificDatumReader<>(header.versionOf(ours), ours, model);
    this.sync = header.sync();
    this.deflated = header.isDeflated();
    this.in = in;
    this.check = check;
  }

  /** How many of the stream's bytes the blocks so far have taken. */
  public long offset() {
    return bytesRead - (filled - start);
  }

  /** Null at the end. It throws only when the stream itself fails. */
  public @Nullable Block<T> next() throws IOException {
    boolean tooLong = false;
    int marker = find(start);
    while (marker < 0) {
      if (filled - start >= MOST_BLOCK_BYTES) {
        tooLong = true;
        start = filled - sync.length;
      }
      int searched = Math.max(0, filled - start - sync.length);
      if (!fill()) {
        boolean clean = start == filled;
        start = filled;
        return clean ? null : new Block<>(List.of(), "the data is cut off");
      }
      marker = find(start + searched);
    }
    int from = start;
    start = marker + sync.length;
    return tooLong ? tooLarge() : decode(from, marker);
  }

  private int find(int from) {
    for (int at = from; at <= filled - sync.length; at++) {
      if (buffer[at] == sync[0]
          && Arrays.equals(buffer, at, at + sync.length, sync, 0, sync.length)) {
        return at;
      }
    }
    return -1;
  }

  private boolean fill() throws IOException {
    if (filled == buffer.length) {
      byte[] next = start == 0 ? new byte[2 * buffer.length] : buffer;
      System.arraycopy(buffer, start, next, 0, filled - start);
      buffer = next;
      filled -= start;
      start = 0;
    }
    int read = in.read(buffer, filled, buffer.length - filled);
    filled += Math.max(0, read);
    bytesRead += Math.max(0, read);
    return read >= 0;
  }

  private Block<T> decode(int from, int to) {
    try {
      BinaryDecoder frame = DecoderFactory.get().binaryDecoder(buffer, from, to - from, null);
      long count = frame.readLong();
      long size = frame.readLong();
      if (size != frame.remainingBytes()) {
        return damaged();
      }
      byte[] data =
          deflated
              ? inflate(to - (int) size, (int) size)
              : Arrays.copyOfRange(buffer, to - (int) size, to);
      return data.length > MOST_BLOCK_BYTES ? tooLarge() : records(data, count);
    } catch (IOException | RuntimeException e) {
      return damaged();
    }
  }

  private byte[] inflate(int from, int length) throws IOException {
    Inflater inflater = new Inflater(true);
    try (InputStream data =
        new InflaterInputStream(new ByteArrayInputStream(buffer, from, length), inflater, 8192)) {
      return data.readNBytes(MOST_BLOCK_BYTES + 1);
    } finally {
      inflater.end();
    }
  }

  private Block<T> records(byte[] data, long count) throws IOException {
    BinaryDecoder values = DecoderFactory.get().binaryDecoder(data, null);
    List<T> records = new ArrayList<>();
    while (values.remainingBytes() > 0 && records.size() < count) {
      int from = data.length - values.remainingBytes();
      records.add(reader.read(null, values));
      if (!check.passes(data, from, data.length - values.remainingBytes())) {
        return damaged();
      }
    }
    return records.size() == count && values.remainingBytes() == 0
        ? new Block<>(records, null)
        : damaged();
  }

  private Block<T> damaged() {
    return new Block<>(List.of(), "a block is damaged");
  }

  private Block<T> tooLarge() {
    return new Block<>(List.of(), "a block is over " + (MOST_BLOCK_BYTES >> 20) + " MiB");
  }
}
