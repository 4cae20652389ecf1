package dev.stepline.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.FindingTopic;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The rounds' checks can fail. */
class OracleTest {
  @TempDir Path folder;

  @BeforeAll
  static void trustTheSchemas() {
    AvroTrust.ensure();
  }

  /** Stores what the analysis gives for the same input, with its timeline records edited. */
  private List<String> differencesAfter(UnaryOperator<TimelineRecord> edit) throws IOException {
    Storage root = Storage.at(folder.resolve("out").toString(), S3Options.DEFAULTS);
    ResultLog published = new ResultLog();
    List<TimelineRecord> records = new ArrayList<>();
    RunAnalysis analysis =
        new RunAnalysis(RunMemory.volatileOnly(), record -> records.add(edit.apply(record)));
    try (Oracle oracle = new Oracle(folder.resolve("oracle"))) {
      SimulatedFleet fleet = new SimulatedFleet(1, 1, oracle, analysis::accept);
      fleet.run(2);
      fleet.end();
      records.forEach(published::add);
      for (Oracle.Segment segment : oracle.segments()) {
        try (SegmentWriter writer = new SegmentWriter(segment.run())) {
          while (!writer.isSealed()) {
            writer.add(records.remove(0));
          }
          writer.render(segment.in(root), Progress.NONE);
          writer.store(segment.in(root));
        }
      }
      return Stream.concat(
              oracle.differences(root).stream(), oracle.results().differences(published).stream())
          .filter(line -> !line.startsWith(Topics.FINDINGS))
          .toList();
    }
  }

  /**
   * The first step comes this many times, and its seal agrees, so that only the oracle can tell.
   */
  private static UnaryOperator<TimelineRecord> firstStep(int times) {
    return record -> {
      if (record.getSegment() == 0 && record.getBody() instanceof Seal seal) {
        seal.setSteps(seal.getSteps() + times - 1);
      } else if (record.getSegment() == 0 && record.getIndex() == 0) {
        List<TimelineEntry> entries = ((TimelinePart) record.getBody()).getEntries();
        entries.addAll(0, Collections.nCopies(times, entries.remove(0)));
      }
      return record;
    };
  }

  @Test
  void theSameOutputPasses() throws IOException {
    assertThat(differencesAfter(firstStep(1))).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2})
  void aDroppedOrDoubledStepIsNoticedInStorageAndOnTheTopic(int times) throws IOException {
    assertThat(differencesAfter(firstStep(times)))
        .anyMatch(line -> line.endsWith("-000000/timeline.avro differs"))
        .anyMatch(line -> line.startsWith(Topics.TIMELINES));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2})
  void aDroppedOrDoubledFindingIsNoticed(int times) {
    Finding finding = FindingTopic.finding("run", "id").build();
    ResultLog expected = new ResultLog();
    expected.add(finding);
    ResultLog actual = new ResultLog();
    Collections.nCopies(times, finding).forEach(actual::add);
    assertThat(expected.differences(actual))
        .singleElement()
        .asString()
        .endsWith(times + " records for 1");
  }

  private static List<String> faultsOfThreeSteps(long counted, long... stored) {
    return new StepAccount(
            "run",
            3,
            LongStream.of(stored).mapToObj(step -> new StepAccount.RankStep(0, step)).toList(),
            counted)
        .faults();
  }

  @Test
  void aLiveStepMustBeStoredOnceOrCounted() {
    assertThat(faultsOfThreeSteps(1, 0, 2)).isEmpty();
    assertThat(faultsOfThreeSteps(0, 0, 2))
        .containsExactly("run: 3 steps made, but 2 stored and 0 counted as missing");
    assertThat(faultsOfThreeSteps(0, 0, 1, 1, 2)).containsExactly("run: 1 step stored twice");
    assertThat(faultsOfThreeSteps(1, 0, 1, 2)).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 7, 100, 300})
  void aLongRoundHasItsKillsAndOneSecondInstanceAtATime(int kills) {
    Set<Mishap> counted =
        EnumSet.of(Mishap.KILL_SINK, Mishap.KILL_ANALYSIS, Mishap.KILL_AGENT, Mishap.KILL_STARTING);
    for (int seed = 0; seed < 50; seed++) {
      List<Mishap> all =
          Mishap.longRound(kills, new Random(seed)).stream().flatMap(Set::stream).toList();
      assertThat(all).filteredOn(counted::contains).hasSize(kills);
      assertThat(
              all.stream()
                  .filter(each -> each.name().startsWith("SECOND"))
                  .map(each -> each == Mishap.SECOND_JOINS ? "+" : "-")
                  .collect(Collectors.joining()))
          .matches("(\\+-)+");
    }
  }
}
