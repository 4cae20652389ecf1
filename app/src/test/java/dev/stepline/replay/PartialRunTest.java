package dev.stepline.replay;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.recording.Label;
import dev.stepline.connectors.recording.Playback;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RecordingWriter;
import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.simulator.Scenario;
import dev.stepline.producers.simulator.Simulator;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.RecordingEntry;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Stretches of a run, through the analysis in memory. */
class PartialRunTest {
  @TempDir Path folder;

  private static RunResult analyse(Path location, long fromMs, long toMs) {
    ResultCollector results = new ResultCollector();
    RunAnalysis analysis = new RunAnalysis(RunMemory.volatileOnly(), results::accept);
    try (Recording recording = new Recording(location.toString(), S3Options.DEFAULTS)) {
      new Playback(recording, new Slice(null, fromMs, toMs), "")
          .play(
              RunExtent::record,
              (publishedMs, event) -> analysis.accept(event),
              Progress.NONE.start("", 0));
    }
    assertThat(analysis.isFinished()).isTrue();
    return results.result();
  }

  private static String key(int rank, StepMark mark) {
    return rank + "/" + mark.getStep();
  }

  /**
   * Cuts it before and after each batch that has GPU work or captured steps, and at some others.
   */
  private void checkEveryCut(List<RecordingEntry> entries) {
    for (int i = 0; i < entries.size(); i++) {
      entries.get(i).setPublishedMs(i + 1);
    }
    Path recording = Recordings.write(folder.resolve("recording"), entries, Long.MAX_VALUE);
    RunResult whole = analyse(recording, Long.MIN_VALUE, Long.MAX_VALUE);
    assertThat(faultsOf(whole)).isEmpty();
    assertThat(whole.total(RankTotals::kernels)).isPositive();
    long[] cuts =
        entries.stream()
            .filter(entry -> hasCapture(entry.getContent()))
            .limit(4)
            .flatMapToLong(
                entry -> LongStream.of(entry.getPublishedMs(), entry.getPublishedMs() + 1))
            .distinct()
            .toArray();
    assertThat(cuts).hasSizeGreaterThan(2);
    for (long cut : cuts) {
      check(recording, entries, whole, cut, Long.MAX_VALUE);
      check(recording, entries, whole, Long.MIN_VALUE, cut);
    }
    RunResult middle =
        check(recording, entries, whole, Math.max(3, cuts[0] - 10), entries.size() - 3);
    assertThat(middle.total(RankTotals::kernels)).isPositive();
  }

  private static boolean hasCapture(Object event) {
    return event instanceof KernelBatch work
        ? work.getWork().getRows() > 0
        : event instanceof StepBatch batch
            && batch.getSteps().stream().anyMatch(StepMark::getCaptured);
  }

  private static RunResult check(
      Path recording, List<RecordingEntry> entries, RunResult whole, long fromMs, long toMs) {
    RunResult part = analyse(recording, fromMs, toMs);
    String where = fromMs + ".." + toMs;
    List<String> published = new ArrayList<>();
    for (RecordingEntry entry : entries) {
      if (entry.getPublishedMs() >= fromMs
          && entry.getPublishedMs() < toMs
          && entry.getContent() instanceof StepBatch batch) {
        batch
            .getSteps()
            .forEach(mark -> published.add(key(batch.getHeader().getStream().getIndex(), mark)));
      }
    }
    assertThat(
            part.steps().stream()
                .map(step -> key(step.getRank(), step.getMark()))
                .sorted()
                .toList())
        .as(where)
        .isEqualTo(published.stream().sorted().toList());
    assertThat(faultsOf(part)).as(where).isEmpty();
    assertThat(part.total(RankTotals::unattributedKernels)).as(where).isZero();
    Map<String, Long> kernelNs = new HashMap<>();
    whole.steps().stream()
        .filter(step -> step.getWork() != null)
        .forEach(
            step ->
                kernelNs.put(key(step.getRank(), step.getMark()), step.getWork().getKernelNs()));
    for (StepTimeline step : part.steps()) {
      assertThat(step.getFlags())
          .as(where)
          .doesNotContain(StepFlag.LOST_DATA.key(), StepFlag.AFTER_DROPPED_STEPS.key());
      if (step.getWork() != null) {
        assertThat(step.getWork().getKernelNs())
            .as(where)
            .isEqualTo(kernelNs.get(key(step.getRank(), step.getMark())));
      }
    }
    return part;
  }

  private static List<String> faultsOf(RunResult result) {
    Set<String> rules =
        Set.of(RuleId.INCOMPLETE_CAPTURE.key(), RuleId.SILENT_HOST.key(), RuleId.HUNG_RANK.key());
    return Stream.concat(
            Arrays.stream(Counter.values())
                .filter(counter -> counter.isFault() && counter.in(result.seal().getCounters()) > 0)
                .map(Counter::key),
            result.findings().stream().map(Finding::getRule).filter(rules::contains))
        .toList();
  }

  @Test
  void anyStretchOfALiveRunHasItsStepsAndNoFalseLoss() {
    checkEveryCut(Recordings.liveRun(2, 66));
  }

  @Test
  void soHasAnyStretchOfASimulatedFile() {
    List<RecordingEntry> entries = new ArrayList<>();
    try (Spool spool = new Spool()) {
      Simulator.simulate(new Scenario(1, 120, 2, 16, 40, 30, 9_000, List.of()), spool)
          .events()
          .forEach(Progress.NONE, "", event -> entries.add(RecordingFile.entry(0, event)));
    }
    Path recording =
        Recordings.write(
            folder,
            IntStream.range(0, entries.size())
                .mapToObj(
                    i -> RecordingFile.entry(i + 1, (SpecificRecord) entries.get(i).getContent()))
                .toList(),
            Long.MAX_VALUE);
    RunResult whole = analyse(recording, Long.MIN_VALUE, Long.MAX_VALUE);
    for (int cut = 3; cut <= entries.size(); cut++) {
      check(recording, Recordings.entriesOf(recording), whole, Long.MIN_VALUE, cut);
    }
  }

  @Test
  void aLossInsideTheRangeIsStillALoss() {
    List<RecordingEntry> entries = new ArrayList<>(Recordings.liveRun(2, 20));
    RecordingEntry lost =
        entries.stream()
            .filter(
                entry ->
                    entry.getContent() instanceof StepBatch batch
                        && batch.getHeader().getNumber() == 12)
            .findFirst()
            .orElseThrow();
    entries.remove(lost);
    RunResult part =
        analyse(
            Recordings.write(folder, entries, Long.MAX_VALUE),
            Recordings.START_MS + 5_000,
            Recordings.START_MS + 18_000);
    assertThat(part.seal().getCounters())
        .containsOnly(
            Map.entry(Counter.LOST_BATCHES.key(), 1L),
            Map.entry(
                Counter.DROPPED_STEPS.key(),
                (long) ((StepBatch) lost.getContent()).getSteps().size()));
  }

  @Test
  void firstBatchesAreLostUnlessRetentionCouldHaveTakenThem() {
    List<RecordingEntry> entries = new ArrayList<>(Recordings.liveRun(2, 5));
    entries.remove(1);
    for (long wholeFromMs : new long[] {Recordings.START_MS, Recordings.START_MS + 60_000}) {
      Path recording = folder.resolve("from-" + wholeFromMs);
      try (var writer =
          new RecordingWriter(
              Recordings.at(recording),
              new Label("serve", Slice.ALL, null, null, wholeFromMs),
              RecordingWriter.Roll.usualFor(Recordings.at(recording)))) {
        entries.forEach(writer::add);
        writer.finish(true);
      }
      JsonNode result = Cli.steps(recording);
      boolean beganLater = wholeFromMs == Recordings.START_MS;
      assertThat(result.at("/counters/lost_batches").asLong()).isEqualTo(beganLater ? 1 : 0);
      assertThat(result.get("notices").toString().contains("began before")).isEqualTo(!beganLater);
    }
  }

  @Test
  void aRunThatHasNotEndedSaysSo() {
    List<RecordingEntry> entries = Recordings.liveRun(2, 3);
    JsonNode cut =
        Cli.steps(Recordings.write(folder, entries.subList(0, entries.size() - 7), Long.MAX_VALUE));
    assertThat(cut.get("ended").asBoolean(true)).isFalse();
    assertThat(cut.get("notices").toString())
        .contains("Partial: the recording stops before the end");
  }

  @Test
  void anyStretchOfAnAgentsFileHasNoFalseLoss() {
    checkEveryCut(
        Recordings.entriesOf(
            Needs.ROOT.resolve("app/src/test/resources/fixtures/recording/v1/agent.avro")));
  }

  @Test
  void aRunWhoseFirstFilesWereDeletedIsKnownByItsRepeatedRecord() throws IOException {
    List<RecordingEntry> entries = new ArrayList<>(Recordings.liveRun(2, 30));
    Path without = Recordings.write(folder.resolve("without"), entries, 40_000);
    entries.add(entries.size() - 20, entries.get(0));
    Path with = Recordings.write(folder.resolve("with"), entries, 40_000);
    Files.delete(Recordings.filesOf(with).get(0));
    Files.delete(Recordings.filesOf(without).get(0));

    RunResult rest = analyse(with, Long.MIN_VALUE, Long.MAX_VALUE);
    assertThat(rest.steps().get(0).getMark().getStep()).isPositive();
    assertThat(faultsOf(rest)).isEmpty();
    Cli.run("replay", without, "--out", folder.resolve("out"))
        .refused("the record that describes a run is not there for simulated-");
  }
}
