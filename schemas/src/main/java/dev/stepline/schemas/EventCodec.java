package dev.stepline.schemas;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificData;
import org.apache.avro.specific.SpecificDatumReader;
import org.apache.avro.specific.SpecificDatumWriter;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * Avro single-object encoding of one record type. Reads every version of it listed in {@link
 * SchemaHistory}, and any other whose schema the caller supplies.
 */
public final class EventCodec<T extends SpecificRecord> {
  private static final int HEADER_BYTES = 10;
  private static final int MOST_KNOWN_VERSIONS = 256;
  private static final Map<Class<?>, EventCodec<?>> CODECS = new ConcurrentHashMap<>();

  private static final ThreadLocal<BinaryEncoder> ENCODERS = new ThreadLocal<>();
  private static final ThreadLocal<ByteArrayOutputStream> BUFFERS =
      ThreadLocal.withInitial(ByteArrayOutputStream::new);

  private final Class<T> type;
  private final SpecificData model;
  private final Schema schema;
  private final DatumWriter<T> writer;
  private final byte[] header;
  private final byte[] canonicalSchema;
  private final long fingerprint;
  private final Map<Long, DatumReader<T>> readersByFingerprint = new ConcurrentHashMap<>();

  private EventCodec(Class<T> type) {
    AvroTrust.ensure();
    this.type = type;
    this.model = SpecificData.getForClass(type);
    this.schema = model.getSchema(type);
    // The generated encoders give the same bytes without looking up each union's branch by name.
    SpecificData writing = new SpecificData(type.getClassLoader());
    writing.setCustomCoders(true);
    this.writer = new SpecificDatumWriter<>(schema, writing);
    this.header =
        ByteBuffer.allocate(HEADER_BYTES)
            .order(ByteOrder.LITTLE_ENDIAN)
            .put((byte) 0xC3)
            .put((byte) 1)
            .putLong(SchemaNormalization.parsingFingerprint64(schema))
            .array();
    this.canonicalSchema = SchemaNormalization.toParsingForm(schema).getBytes(UTF_8);
    this.fingerprint = SchemaNormalization.parsingFingerprint64(schema);
    readersByFingerprint.put(fingerprint, readerOf(schema));
  }

  @SuppressWarnings("unchecked") // The map holds each class's own codec.
  public static <T extends SpecificRecord> EventCodec<T> of(Class<T> type) {
    return (EventCodec<T>) CODECS.computeIfAbsent(type, unused -> new EventCodec<>(type));
  }

  public Class<T> type() {
    return type;
  }

  /** The writer's schema in Avro's canonical form. */
  public byte[] canonicalSchema() {
    return canonicalSchema.clone();
  }

  public byte[] encode(SpecificRecord event) {
    ByteArrayOutputStream bytes = BUFFERS.get();
    // Avro's own message encoder hands the stream one byte at a time.
    BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(bytes, ENCODERS.get());
    ENCODERS.set(encoder);
    // Only now: a reused encoder first flushes what a failed record left in it.
    bytes.reset();
    try {
      encoder.writeFixed(header);
      writer.write(type.cast(event), encoder);
      encoder.flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  /** Whether a record was written with just this codec's schema. */
  public boolean wrote(byte[] bytes) {
    return bytes.length >= HEADER_BYTES && fingerprintOf(bytes) == fingerprint;
  }

  private static long fingerprintOf(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getLong(2);
  }

  public T decode(byte[] bytes) {
    return decode(bytes, null);
  }

  /**
   * Decodes one record, or throws {@link BadInputException}.
   *
   * @param writerSchema used when the record's fingerprint is not known here
   */
  public T decode(byte[] bytes, byte @Nullable [] writerSchema) {
    if (bytes.length < HEADER_BYTES || bytes[0] != (byte) 0xC3 || bytes[1] != 1) {
      throw new BadInputException("not Avro single-object encoding");
    }

    try {
      BinaryDecoder body =
          DecoderFactory.get()
              .binaryDecoder(bytes, HEADER_BYTES, bytes.length - HEADER_BYTES, null);
      return readerFor(fingerprintOf(bytes), writerSchema).read(null, body);
    } catch (IOException | RuntimeException e) {
      throw BadInputException.of("not a readable " + schema.getName(), e);
    }
  }

  private DatumReader<T> readerFor(long fingerprint, byte @Nullable [] writerSchema) {
    DatumReader<T> reader = readersByFingerprint.get(fingerprint);
    if (reader != null) {
      return reader;
    }
    List<Schema> candidates = new ArrayList<>(SchemaHistory.versionsOf(type));
    if (writerSchema != null) {
      candidates.add(ForeignSchema.parse(writerSchema));
    }
    for (Schema candidate : candidates) {
      if (candidate.getFullName().equals(schema.getFullName())
          && SchemaNormalization.parsingFingerprint64(candidate) == fingerprint) {
        reader = readerOf(candidate);
        if (readersByFingerprint.size() < MOST_KNOWN_VERSIONS) {
          readersByFingerprint.put(fingerprint, reader);
        }
        return reader;
      }
    }
    throw new BadInputException("unknown schema fingerprint " + Long.toHexString(fingerprint));
  }

  private DatumReader<T> readerOf(Schema writer) {
    return new SpecificDatumReader<>(writer, schema, model);
  }
}
