package dev.stepline.connectors.recording;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class EveryStreamTest {
  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "UNKNOWN")
  void itsBatchesCanBeRecordedAndCounted(StreamKind kind) throws IOException {
    SpecificRecord batch =
        Batches.empty(
            new BatchHeader(
                "run", new StreamId(kind, 0), 0, 0L, 0L, StreamState.FINISHED, 0L, null, 0L, null));
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (RecordingFile file = RecordingFile.create(bytes, Map.of())) {
      file.append(RecordingFile.entry(0, batch));
    }
    List<Object> read = new ArrayList<>();
    InputStream in = new ByteArrayInputStream(bytes.toByteArray());
    RecordingFile.scan(
        RecordingFile.blocks(new AvroHeader(in), in), entry -> read.add(entry.getContent()));
    assertThat(read).containsExactly(batch);
    assertThat(Entries.rowsOf(batch)).isZero();
  }
}
