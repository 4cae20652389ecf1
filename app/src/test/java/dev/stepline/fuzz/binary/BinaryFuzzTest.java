package dev.stepline.fuzz.binary;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.TimelineBlocks;
import dev.stepline.connectors.recording.Entries;
import dev.stepline.connectors.recording.Playback;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.link.Frame;
import dev.stepline.producers.link.FrameReader;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Stepline;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.specific.SpecificData;
import org.junit.jupiter.api.io.TempDir;

/** Stepline's own formats. Files go on through the analysis, as they do in {@code steps}. */
class BinaryFuzzTest {
  private static final List<EventCodec<?>> CODECS =
      new TreeMap<>(Topics.CODECS).values().stream().toList();

  @TempDir static Path folder;

  private static void steps(Path input) {
    Hostile.read(() -> new Stepline().read(Inputs.of(input.toString())));
  }

  @FuzzTest
  void linkBytes(byte[] data) {
    Hostile.read(
        () -> {
          FrameReader frames = new FrameReader();
          ReadableByteChannel source = Channels.newChannel(new ByteArrayInputStream(data));
          try {
            for (boolean more = true; more; ) {
              more =
                  frames.read(
                      source, frame -> assertThat(data).containsSequence(frame.encode().array()));
            }
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  /** Each piece is a type, a session and a payload. */
  @FuzzTest
  void linkFile(byte[] data) throws IOException {
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    for (byte[] piece : Hostile.pieces(data)) {
      if (piece.length >= 2) {
        file.write(
            new Frame(piece[0], piece[1], ByteBuffer.wrap(piece, 2, piece.length - 2))
                .encode()
                .array());
      }
    }
    steps(Files.write(folder.resolve("link"), file.toByteArray()));
  }

  @FuzzTest
  void agentFile(byte[] data) throws IOException {
    steps(Files.write(folder.resolve("agent"), Hostile.agentFile(data)));
  }

  /** All of it, and then from the middle of the seeds' times. */
  @FuzzTest
  void recordingEntries(byte[] data) throws IOException {
    Path recording = Files.createDirectories(folder.resolve("recording"));
    Path file = Files.write(recording.resolve("recording-000000.avro"), Hostile.agentFile(data));
    steps(recording);
    Hostile.read(() -> play(file, new Slice(null, 5, Long.MAX_VALUE)));
  }

  @FuzzTest
  void recordingBytes(byte[] data) throws IOException {
    Path file = Files.write(folder.resolve("container"), data);
    Hostile.read(() -> play(file, Slice.ALL));
  }

  private static void play(Path file, Slice slice) {
    try (Recording recording = new Recording(file.toString(), S3Options.DEFAULTS)) {
      new Playback(recording, slice, "fuzz")
          .play(RunExtent::record, (publishedMs, content) -> Entries.toKafka(content), done -> {});
    }
  }

  @FuzzTest
  void timeline(byte[] data) throws IOException {
    Path run = Files.createDirectories(folder.resolve("timeline"));
    Files.writeString(run.resolve(RunFolder.MANIFEST), "{\"format_version\": 1}");
    Files.write(
        run.resolve(RunFolder.TIMELINE),
        Hostile.container(
            TimelineRecord.getClassSchema(), CodecFactory.nullCodec(), Hostile.pieces(data)));
    steps(run);
    Hostile.read(
        () ->
            TimelineBlocks.of(Storage.at(run.toString(), S3Options.DEFAULTS))
                .read(0, Long.MAX_VALUE, (record, offset) -> {}));
  }

  @FuzzTest
  void manifest(byte[] data) throws IOException {
    Path run = Files.createDirectories(folder.resolve("manifest"));
    Files.write(run.resolve(RunFolder.MANIFEST), data);
    Hostile.read(() -> RunFolder.readManifest(Storage.at(run.toString(), S3Options.DEFAULTS)));
  }

  /** The first byte chooses the topic. */
  @FuzzTest
  void event(byte[] data) {
    if (data.length > 0) {
      EventCodec<?> codec = CODECS.get(Byte.toUnsignedInt(data[0]) % CODECS.size());
      Schema schema = SpecificData.getForClass(codec.type()).getSchema(codec.type());
      byte[] record = Hostile.singleObject(schema, Arrays.copyOfRange(data, 1, data.length));
      Hostile.read(() -> codec.decode(data));
      Hostile.read(
          () -> {
            if (codec.decode(record) instanceof KernelBatch batch) {
              assertThat(WorkColumnsCodec.decode(batch.getWork()))
                  .hasSize(batch.getWork().getRows());
            }
          });
    }
  }

  /** A writer's schema, a zero byte, and a body. */
  @FuzzTest
  void eventWithItsSchema(byte[] data) {
    int end =
        IntStream.range(0, data.length).filter(at -> data[at] == 0).findFirst().orElse(data.length);
    byte[] json = Arrays.copyOf(data, end);
    Schema schema;
    try {
      schema = new Schema.Parser().setValidateDefaults(false).parse(new String(json, UTF_8));
    } catch (RuntimeException | StackOverflowError notASchema) {
      schema = Schema.create(Schema.Type.NULL);
    }
    byte[] record =
        Hostile.singleObject(
            schema, Arrays.copyOfRange(data, Math.min(end + 1, data.length), data.length));
    Hostile.read(() -> EventCodec.of(CaptureRequest.class).decode(record, json));
  }
}
