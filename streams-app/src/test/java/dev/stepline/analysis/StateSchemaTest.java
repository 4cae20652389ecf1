package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.avro.RunProgress;
import dev.stepline.schemas.SchemaHistory;
import dev.stepline.schemas.avro.BaselineStep;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.WorkChunk;
import dev.stepline.schemas.avro.WorkColumns;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class StateSchemaTest {
  static Stream<Class<?>> storedTypes() throws Exception {
    List<Class<?>> types =
        new ArrayList<>(
            List.of(
                WorkColumns.class,
                BaselineStep.class,
                GpuSample.class,
                WorkChunk.class,
                OperatorEntry.class,
                TimelineEntry.class));
    String state = Files.readString(Path.of("src/main/avro/state.avdl"));
    for (MatchResult record :
        Pattern.compile("(?m)^record (\\w+)").matcher(state).results().toList()) {
      types.add(Class.forName(RunProgress.class.getPackageName() + "." + record.group(1)));
    }
    return types.stream();
  }

  @ParameterizedTest
  @MethodSource("storedTypes")
  void storesFromEveryVersionStillOpen(Class<?> type) {
    assertThat(SchemaHistory.problemsOf(type)).isEmpty();
  }
}
