package dev.stepline.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.producers.link.CaptureOrder;
import dev.stepline.producers.link.Frame;
import dev.stepline.producers.link.FrameReader;
import dev.stepline.producers.link.Hello;
import dev.stepline.producers.link.StepRecords;
import dev.stepline.producers.link.WorkerProgress;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A worker at an agent's socket whose every frame the test decides. Its steps are 10 ms apart. */
public final class ScriptedWorker implements AutoCloseable {
  public static final long STEP_NS = 10_000_000;

  private final SocketChannel channel;
  private final Hello hello;
  private final long startNs;
  private long steps;

  public ScriptedWorker(Path socket, int rank, int worldSize, long startNs) throws IOException {
    this.channel = SocketChannel.open(UnixDomainSocketAddress.of(socket));
    this.hello =
        new Hello(
            "engine-" + startNs,
            "<b>model</b>",
            rank,
            worldSize,
            100 + rank,
            "host",
            List.of(),
            Map.of(),
            false,
            null);
    this.startNs = startNs;
    send(Frame.ofJson(Frame.HELLO, 1, hello));
  }

  public String runId() {
    return hello.runId(1);
  }

  public long beginNs(long step) {
    return startNs + step * STEP_NS;
  }

  /** Steps of 8 ms, or of 9 under vLLM's own profiler. */
  public void step(int count, boolean traced) throws IOException {
    for (long until = steps + count; steps < until; steps++) {
      long endNs = beginNs(steps) + (traced ? 9 : 8) * STEP_NS / 10;
      StepMark mark =
          new StepMark(
              steps,
              null,
              new Shape(0L, 4L, 4L, 100L, 0L),
              beginNs(steps),
              endNs,
              null,
              traced,
              false,
              false,
              null,
              EngineDetail.newBuilder().build());
      send(new Frame(Frame.STEPS, 1, StepRecords.encode(new StepRecords.Step(mark, traced))));
    }
  }

  /** As if their records had been dropped. */
  public void skip(int count) {
    steps += count;
  }

  public void progress(String collector, boolean last) throws IOException {
    send(
        Frame.ofJson(
            Frame.PROGRESS,
            1,
            new WorkerProgress(
                steps,
                beginNs(steps),
                steps,
                0,
                beginNs(steps),
                0,
                collector,
                null,
                false,
                0,
                null,
                0,
                last)));
  }

  public CaptureOrder awaitOrder() throws IOException {
    FrameReader frames = new FrameReader();
    List<CaptureOrder> orders = new ArrayList<>();
    while (orders.isEmpty()) {
      assertThat(frames.read(channel, frame -> orders.add(frame.json(CaptureOrder.class))))
          .isTrue();
    }
    return orders.get(0);
  }

  public void send(Frame frame) throws IOException {
    channel.write(frame.encode());
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }
}
