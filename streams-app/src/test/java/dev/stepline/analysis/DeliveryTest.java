package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.Test;

/** The output depends only on each stream's content. */
class DeliveryTest {
  @Property(seed = "4", tries = 60)
  void splitsRepeatsInterleavingsAndRestartsChangeNothing(
      @ForAll long seed, @ForAll CorrectionMode mode) {
    Random random = new Random(seed);
    TestRun run = randomRun(mode, random);
    Outcome expected = run.analyse();
    int mostRows = 1 + random.nextInt(80);
    List<SpecificRecord> events = shuffled(run.streams(() -> random.nextInt(mostRows + 1)), random);

    MapStore store = new MapStore();
    Outcome actual = new Outcome();
    RunAnalysis analysis = null;
    for (SpecificRecord event : events) {
      if (analysis == null || random.nextInt(10) == 0) {
        analysis = new RunAnalysis(RunMemory.backedBy(store), actual);
      }
      analysis.accept(event);
    }

    actual.seal().getCounters().remove(Counter.DUPLICATE_BATCHES.key());
    assertThat(bytes(actual.records)).isEqualTo(bytes(expected.records));
    assertThat(actual.published).isEqualTo(expected.published).isNotEmpty();
    assertThat(actual.rejects).isEmpty();
    assertThat(store.values).containsOnlyKeys("run");
    assertThat(actual.steps().stream().anyMatch(step -> step.getCorrection().getMode() == mode))
        .isTrue();
  }

  @Test
  void aRepeatedBatchIsCounted() {
    List<SpecificRecord> events = randomRun(CorrectionMode.NONE, new Random(1)).events(50);
    events.add(2, events.get(1));
    assertThat(Outcome.of(events).count(Counter.DUPLICATE_BATCHES)).isEqualTo(1);
  }

  @Test
  void noRecordNearsKafkasLimitHoweverLargeAStep() {
    TestRun run = new TestRun(CorrectionMode.PAIRED);
    run.step(0, 0, 1);
    run.baseline(0, 0, 200_000_000L);
    for (long i = 0; i < 300_000; i++) {
      run.kernel(
          0,
          i % 997 == 0 ? i + "\u6838".repeat(8000) : "kernel" + i % 30_000,
          i * 1000,
          i * 1000,
          i * 1000 + 300);
    }
    MapStore store = new MapStore();
    Outcome outcome = new Outcome();
    run.events(4096).forEach(new RunAnalysis(RunMemory.backedBy(store), outcome)::accept);

    assertThat(outcome.steps().get(0).getWork().getKernels()).isEqualTo(300_000);
    assertThat(store.largestBytes).isLessThan(600_000);
    assertThat(bytes(outcome.records))
        .allSatisfy(record -> assertThat(record.remaining()).isLessThan(600_000));
  }

  @Test
  void stateDoesNotGrowWithTheLengthOfARun() {
    TestRun run = new TestRun(CorrectionMode.MATCHED);
    for (int step = 0; step < 40_000; step++) {
      run.row(0, step % 100 < 5 ? 12_000 : 10_000, TestRun.decode(4), step % 100 < 5);
    }
    MapStore store = new MapStore();
    RunAnalysis analysis = new RunAnalysis(RunMemory.backedBy(store), new Outcome());
    List<Integer> sizes = new ArrayList<>();
    for (SpecificRecord event : run.events(100)) {
      analysis.accept(event);
      sizes.add(store.values.values().stream().mapToInt(value -> value.length).sum());
    }
    assertThat(Collections.max(sizes)).isLessThan(Collections.max(sizes.subList(0, 40)) * 5 / 4);
  }

  private static TestRun randomRun(CorrectionMode mode, Random random) {
    TestRun run = new TestRun(mode).horizon(20);
    int ranks = 1 + random.nextInt(3);
    int steps = 200 + random.nextInt(300);
    int captureSteps = random.nextBoolean() ? 6 : 140;
    for (int rank = 0; rank < ranks; rank++) {
      for (int step = 0; step < steps - rank; step++) {
        long beginNs = step * 10 * TestRun.MS;
        boolean captured = (step + 130) % 160 < captureSteps;
        StepMark mark =
            run.step(
                rank, beginNs, beginNs + (captured ? 8 : 6) * TestRun.MS + random.nextInt(100_000));
        mark.setCaptured(captured);
        mark.setProfiled(captured);
        run.baseline(rank, step, 5 * TestRun.MS + random.nextInt(1000));
        for (int i = 0; i < (captured ? 4 : random.nextInt(20) / 19); i++) {
          long launchNs = beginNs + random.nextInt(3) * TestRun.MS;
          long startNs = launchNs + random.nextInt(2_000_000);
          run.kernel(
              rank,
              i == 0 ? "ncclAllReduce" : "k" + random.nextInt(3),
              launchNs,
              startNs,
              startNs + random.nextInt(1_000_000));
        }
      }
    }
    return run;
  }

  /** Each stream keeps its order, as a Kafka partition does; a producer may send anything again. */
  private static List<SpecificRecord> shuffled(List<List<SpecificRecord>> streams, Random random) {
    List<Deque<SpecificRecord>> left =
        streams.stream().map(ArrayDeque::new).collect(Collectors.toCollection(ArrayList::new));
    List<SpecificRecord> events = new ArrayList<>();
    while (!left.isEmpty()) {
      Deque<SpecificRecord> stream = left.get(random.nextInt(left.size()));
      for (int burst = 1 + random.nextInt(30); burst > 0 && !stream.isEmpty(); burst--) {
        events.add(stream.remove());
        if (random.nextInt(5) == 0) {
          events.add(events.get(random.nextInt(events.size())));
        }
      }
      left.removeIf(Deque::isEmpty);
    }
    return events;
  }

  private static List<ByteBuffer> bytes(List<TimelineRecord> records) {
    return records.stream()
        .map(EventCodec.of(TimelineRecord.class)::encode)
        .map(ByteBuffer::wrap)
        .toList();
  }
}
