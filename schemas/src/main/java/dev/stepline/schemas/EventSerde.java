package dev.stepline.schemas;

import java.util.Map;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serializer;
import org.jspecify.annotations.Nullable;

/**
 * The Kafka serde of one record type. The writer's schema travels in a header, so a consumer reads
 * records from a later release with no schema registry.
 */
public final class EventSerde<T extends SpecificRecord>
    implements Serde<T>, Serializer<T>, Deserializer<T> {
  public static final String SCHEMA_HEADER = "stepline-schema";

  private final EventCodec<T> codec;

  public EventSerde(EventCodec<T> codec) {
    this.codec = codec;
  }

  /** Encodes any topic's record and puts its schema in the headers. */
  public static byte[] encode(SpecificRecord event, Headers headers) {
    EventCodec<?> codec = EventCodec.of(event.getClass());
    headers.remove(SCHEMA_HEADER).add(SCHEMA_HEADER, codec.canonicalSchema());
    return codec.encode(event);
  }

  @Override
  public byte[] serialize(String topic, T event) {
    return codec.encode(event);
  }

  @Override
  public byte[] serialize(String topic, Headers headers, T event) {
    return encode(event, headers);
  }

  @Override
  public T deserialize(String topic, byte[] bytes) {
    return codec.decode(bytes);
  }

  @Override
  public T deserialize(String topic, Headers headers, byte @Nullable [] bytes) {
    if (bytes == null) {
      throw new BadInputException("the record has no value");
    }
    Header schema = headers.lastHeader(SCHEMA_HEADER);
    return codec.decode(bytes, schema == null ? null : schema.value());
  }

  @Override
  public Serializer<T> serializer() {
    return this;
  }

  @Override
  public Deserializer<T> deserializer() {
    return this;
  }

  @Override
  public void configure(Map<String, ?> configs, boolean isKey) {}

  @Override
  public void close() {}
}
