package dev.stepline.producers.files;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.testing.Fuzzing;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.util.List;

class FileKindFuzzTest {
  @FuzzTest
  void aFileIsOfOneKindOrIsRefusedByName(byte[] data) throws IOException {
    ImportOptions withoutNsys = ImportOptions.defaults().withSearchPath("");
    Fuzzing.withFile(
        data,
        (file, spool) -> {
          try {
            RunEvents events = FileImport.read(List.of(file), withoutNsys, spool, Progress.NONE);
            assertThat(events.record().getSources()).hasSize(1);
          } catch (BadInputException refusal) {
            assertThat(refusal).hasMessageStartingWith(file + ": ");
            throw refusal;
          }
        });
  }
}
