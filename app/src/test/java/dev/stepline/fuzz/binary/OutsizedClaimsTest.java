package dev.stepline.fuzz.binary;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Cli;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.specific.SpecificData;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Small inputs that ask for much memory or time, in ways that a fuzzer is slow to find. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class OutsizedClaimsTest {
  /** 2,000,000,000 as Avro writes it. */
  private static final byte[] BILLIONS = {(byte) 0x80, (byte) 0xD0, (byte) 0xAC, (byte) 0xF3, 0x0E};

  @TempDir Path folder;

  private static byte[] joined(byte[]... parts) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    Arrays.stream(parts).forEach(bytes::writeBytes);
    return bytes.toByteArray();
  }

  private void refusesTimeline(byte[] content, String why) throws IOException {
    Files.writeString(folder.resolve(RunFolder.MANIFEST), "{\"format_version\": 1}");
    Files.write(folder.resolve(RunFolder.TIMELINE), content);
    Hostile.read(() -> Cli.run("steps", folder).refused(RunFolder.TIMELINE, why));
  }

  private static byte[] timeline(CodecFactory codec, byte[]... records) throws IOException {
    return Hostile.container(TimelineRecord.getClassSchema(), codec, List.of(records));
  }

  @Test
  void lengthsInAFileAreNotBelieved() throws IOException {
    CodecFactory plain = CodecFactory.nullCodec();
    refusesTimeline(joined("Obj\u0001\u0002".getBytes(UTF_8), BILLIONS), "header is damaged");
    refusesTimeline(joined(timeline(plain), new byte[] {2}, BILLIONS), "cut off");
    refusesTimeline(timeline(plain, BILLIONS), "damaged");
    refusesTimeline(timeline(plain, joined(new byte[4], BILLIONS)), "damaged");
  }

  @Test
  void aBlockDoesNotExpandWithoutEnd() throws IOException {
    refusesTimeline(
        timeline(CodecFactory.deflateCodec(1), new byte[AvroBlocks.MOST_BLOCK_BYTES + 1]),
        "over 16 MiB");
  }

  @Test
  void lengthsInARecordAreNotBelieved() {
    // At each offset, a claim lands on a text, on bytes, on an array or on a map.
    for (EventCodec<?> codec : Topics.CODECS.values()) {
      Schema schema = SpecificData.getForClass(codec.type()).getSchema(codec.type());
      for (int zeros = 0; zeros < 30; zeros++) {
        for (byte[] claim :
            List.of(BILLIONS, new byte[] {(byte) 0x80, (byte) 0x84, (byte) 0xAF, 0x5F})) {
          byte[] record = Hostile.singleObject(schema, joined(new byte[zeros], claim, new byte[8]));
          Hostile.read(() -> codec.decode(record));
        }
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "{\"type\":\"array\",\"items\":\"null\"} | take no bytes",
        "\"dev.stepline.schemas.avro.CaptureRequest\" | recursive",
        "[\"null\",\"dev.stepline.schemas.avro.CaptureRequest\"] | recursive"
      })
  void aWritersSchemaCannotAskForEndlessWork(String type, String why) {
    String json =
        SchemaNormalization.toParsingForm(CaptureRequest.getClassSchema())
            .replace("\"fields\":[", "\"fields\":[{\"name\":\"extra\",\"type\":" + type + "},");
    byte[] record = Hostile.singleObject(new Schema.Parser().parse(json), BILLIONS);
    assertThatThrownBy(
            () -> EventCodec.of(CaptureRequest.class).decode(record, json.getBytes(UTF_8)))
        .isInstanceOf(BadInputException.class)
        .hasMessageContaining(why);
  }

  @Test
  void falseFrameHeadersCostLittle() throws IOException {
    ByteBuffer headers = ByteBuffer.allocate(16 << 20).order(ByteOrder.LITTLE_ENDIAN);
    while (headers.hasRemaining()) {
      headers.put("SLNK".getBytes(UTF_8)).putInt(1 << 20);
    }
    Cli.run("steps", Files.write(folder.resolve("link"), headers.array())).refused("damaged");
  }
}
