package dev.stepline.connectors.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.zip.Deflater;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.specific.SpecificDatumWriter;

/** {@code timeline.avro}: one segment's records in a standard Avro container. */
final class TimelineFile {
  private static final int SYNC_BYTES = 16;

  private TimelineFile() {}

  static DataFileWriter<TimelineRecord> create(Path file, String runId) throws IOException {
    AvroTrust.ensure();
    // A marker made from the run id, not at random, gives the same run the same bytes.
    byte[] sync = Arrays.copyOf(Digests.sha256().digest(runId.getBytes(UTF_8)), SYNC_BYTES);
    return new DataFileWriter<>(new SpecificDatumWriter<>(TimelineRecord.class))
        .setCodec(CodecFactory.deflateCodec(Deflater.BEST_SPEED))
        .create(TimelineRecord.getClassSchema(), Files.newOutputStream(file), sync);
  }

  /** Closes the stream. */
  static void read(InputStream content, Consumer<TimelineRecord> taker) throws IOException {
    try (InputStream in = new BufferedInputStream(content)) {
      var blocks = new AvroBlocks<>(new AvroHeader(in), TimelineRecord.class, in);
      for (var block = blocks.next(); block != null; block = blocks.next()) {
        block.requireWhole().forEach(taker);
      }
    }
  }

  /**
   * Gives each step with its work, holding one step at a time, and unattributed work as it comes.
   */
  static void forEachStep(
      Path file,
      BiConsumer<StepTimeline, Iterable<PlacedOp>> steps,
      Consumer<WorkChunk> unattributed) {
    StepAssembler assembler = new StepAssembler(steps, unattributed);
    try {
      read(Files.newInputStream(file), assembler);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    assembler.finish();
  }
}
