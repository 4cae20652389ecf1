package dev.stepline.analysis.diagnosis;

import static dev.stepline.analysis.TestRun.MS;

import dev.stepline.analysis.Outcome;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.ChunkGaps;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestBatch;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.ServerFigures;
import dev.stepline.schemas.avro.ServerPhase;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** A load test written by hand. Each lane of a phase sends its requests back to back. */
final class MadeUpLoad {
  static final long SECOND = 1000 * MS;

  final LoadTest test;
  final List<RequestRecord> requests = new ArrayList<>();
  final ServerFigures server;
  private long nowNs = 100 * SECOND;

  /** A reply of so many tokens to a prompt of so many, one in each chunk. */
  record Reply(long firstMs, long gapMs, long prompt, int output) {
    static final Reply USUAL = new Reply(100, 10, 200, 51);
  }

  MadeUpLoad() {
    AvroTrust.ensure();
    test =
        LoadTest.newBuilder()
            .setModel("m")
            .setLabel("a")
            .setPhases(new ArrayList<>())
            .setSla(new ArrayList<>())
            .build();
    server = ServerSide.unwatched().setPhases(new ArrayList<>()).setGpus(new ArrayList<>()).build();
  }

  /** 40 requests at concurrency 4, each of 100 ms to the first token and 500 ms more. */
  static MadeUpLoad healthy() {
    return new MadeUpLoad().phase(4, 40, number -> Reply.USUAL);
  }

  MadeUpLoad phase(int concurrency, int count, IntFunction<Reply> replies) {
    int phase = test.getPhases().size();
    test.getPhases()
        .add(
            LoadPhase.newBuilder()
                .setName("p" + phase)
                .setRequests(count)
                .setConcurrency(concurrency)
                .build());
    server.getPhases().add(ServerPhase.newBuilder().setName("p" + phase).build());
    long[] freeNs = new long[concurrency];
    Arrays.fill(freeNs, nowNs);
    for (int number = 0; number < count; number++) {
      RequestRecord request =
          request("r" + requests.size(), freeNs[number % concurrency], replies.apply(number));
      request.setPhase(phase);
      requests.add(request);
      freeNs[number % concurrency] = request.getEndNs();
    }
    nowNs = Arrays.stream(freeNs).max().orElseThrow() + MS;
    return this;
  }

  static RequestRecord request(String id, long sentNs, Reply reply) {
    ChunkGaps gaps = new ChunkGaps();
    IntStream.range(1, reply.output()).forEach(unused -> gaps.add(reply.gapMs() * MS));
    long firstNs = sentNs + reply.firstMs() * MS;
    long endNs = firstNs + (reply.output() - 1) * reply.gapMs() * MS;
    return RequestRecord.newBuilder()
        .setRequestId(id)
        .setPlannedNs(sentNs)
        .setSentNs(sentNs)
        .setFirstTokenNs(firstNs)
        .setLastTokenNs(endNs)
        .setEndNs(endNs)
        .setPromptTokens(reply.prompt())
        .setOutputTokens((long) reply.output())
        .setChunks(reply.output())
        .setChunkGaps(gaps.toBytes())
        .build();
  }

  MadeUpLoad with(Consumer<MadeUpLoad> change) {
    change.accept(this);
    return this;
  }

  MadeUpLoad onServer(Consumer<ServerPhase> change) {
    return with(load -> change.accept(server.getPhases().get(0)));
  }

  MadeUpLoad gpu(UnaryOperator<GpuFigures.Builder> figures) {
    server.setWhyNoGpus(null);
    server
        .getGpus()
        .add(
            figures
                .apply(GpuFigures.newBuilder().setIndex((long) server.getGpus().size()))
                .build());
    return this;
  }

  LoadFigures figures() {
    return LoadFigures.of(test, requests);
  }

  RunRecord record() {
    return RunRecord.newBuilder()
        .setRunId("load")
        .setName("load")
        .setStreams(List.of(new StreamId(StreamKind.REQUESTS, 0)))
        .setSettings(new RunSettings(CorrectionMode.NONE, 1, 0L))
        .setLoadTest(test)
        .setServer(server)
        .build();
  }

  Outcome analyse(RuleSettings settings) {
    BatchHeader header =
        BatchHeader.newBuilder()
            .setRunId("load")
            .setStream(record().getStreams().get(0))
            .setNumber(0)
            .setWatermarkNs(0)
            .setState(StreamState.FINISHED)
            .build();
    return Outcome.of(List.of(record(), new RequestBatch(header, requests)), settings);
  }

  Outcome analyse() {
    return analyse(RuleSettings.DEFAULTS);
  }
}
