package dev.stepline.schemas;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.InvalidNumberEncodingException;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileConstants;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.jspecify.annotations.Nullable;

/**
 * The header of an Avro container file.
 *
 * <pre>"Obj" 1 | a map of metadata, the schema and the codec among them | 16 bytes of sync marker
 * </pre>
 */
public final class AvroHeader {
  private static final int MOST_BYTES = 1 << 20;

  private final Map<String, byte[]> metadata = new HashMap<>();
  private final byte[] sync = new byte[DataFileConstants.SYNC_SIZE];
  private final long sizeBytes;

  /** Reads no byte past it. Damage is a {@link BadInputException}, or an {@link EOFException}. */
  public AvroHeader(InputStream content) throws IOException {
    Counted in = new Counted(content);
    byte[] magic = new byte[DataFileConstants.MAGIC.length];
    BinaryDecoder fields = DecoderFactory.get().directBinaryDecoder(in, null);
    fields.readFixed(magic);
    if (!Arrays.equals(magic, DataFileConstants.MAGIC)) {
      throw new BadInputException("not an Avro container file");
    }
    try {
      for (long left = fields.readMapStart();
          left > 0;
          left = left > 1 ? left - 1 : fields.mapNext()) {
        metadata.put(new String(readBytes(fields, in), UTF_8), readBytes(fields, in));
      }
    } catch (AvroRuntimeException
        | UnsupportedOperationException
        | InvalidNumberEncodingException e) {
      throw new BadInputException("its header is damaged");
    }
    fields.readFixed(sync);
    sizeBytes = in.bytes;
  }

  private static byte[] readBytes(BinaryDecoder fields, InputStream in) throws IOException {
    long length = fields.readLong();
    if (length < 0 || length > MOST_BYTES) {
      throw new BadInputException("its header is damaged");
    }
    byte[] bytes = in.readNBytes((int) length);
    if (bytes.length < length) {
      throw new EOFException();
    }
    return bytes;
  }

  public @Nullable String text(String name) {
    byte[] value = metadata.get(name);
    return value == null ? null : new String(value, UTF_8);
  }

  public long sizeBytes() {
    return sizeBytes;
  }

  byte[] sync() {
    return sync;
  }

  boolean isDeflated() {
    String codec = requireNonNullElse(text(DataFileConstants.CODEC), DataFileConstants.NULL_CODEC);
    if (!codec.equals(DataFileConstants.NULL_CODEC)
        && !codec.equals(DataFileConstants.DEFLATE_CODEC)) {
      throw new BadInputException("its codec is '" + Text.shorten(codec, 40) + "', not deflate");
    }
    return codec.equals(DataFileConstants.DEFLATE_CODEC);
  }

  /** Whether it was written with just this schema. */
  public boolean hasSchema(Schema schema) {
    return schema.toString().equals(text(DataFileConstants.SCHEMA));
  }

  /** The schema that it was written with, which must be a version of this one. */
  Schema versionOf(Schema ours) {
    if (hasSchema(ours)) {
      return ours;
    }
    Schema theirs =
        ForeignSchema.parse(metadata.getOrDefault(DataFileConstants.SCHEMA, new byte[0]));
    if (!theirs.getFullName().equals(ours.getFullName())) {
      throw new BadInputException("its records are not of the type " + ours.getName());
    }
    return theirs;
  }

  private static final class Counted extends InputStream {
    private final InputStream source;
    private long bytes;

    Counted(InputStream source) {
      this.source = source;
    }

    @Override
    public int read() throws IOException {
      count(1);
      return source.read();
    }

    @Override
    public int read(byte[] into, int at, int most) throws IOException {
      int read = source.read(into, at, most);
      count(Math.max(0, read));
      return read;
    }

    private void count(int more) {
      bytes += more;
      if (bytes > MOST_BYTES) {
        throw new BadInputException("its header is over " + Text.number(MOST_BYTES) + " bytes");
      }
    }
  }
}
