package dev.stepline.faults;

import dev.stepline.producers.link.Frame;
import dev.stepline.producers.link.Hello;
import dev.stepline.producers.link.StepRecords;
import dev.stepline.producers.link.WorkerProgress;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * A worker that steps in real time and knows how many steps it has made. As the plugin does, it
 * keeps its steps while no agent is there, and cannot know which of those it sent were passed on.
 */
final class CountingWorker implements AutoCloseable {
  private static final long STEP_NS = 50_000_000;
  private static final int REPORT_EVERY_STEPS = 20;

  private final Path socket;
  private final Hello hello;
  private final long startNs;
  private final long aheadNs;
  private final Thread thread = new Thread(this::run, "worker");
  private volatile SocketChannel channel;
  private volatile long sentSteps;
  private volatile long connections;
  private volatile long lastStep = Long.MAX_VALUE;

  /** Its host's clock is ahead by this much, which the agent follows for its own streams. */
  CountingWorker(Path socket, String engine, int rank, int worldSize, long startNs, long aheadNs) {
    this.socket = socket;
    this.hello =
        new Hello(
            engine, engine, rank, worldSize, 100 + rank, "host", List.of(), Map.of(), true, null);
    this.startNs = startNs;
    this.aheadNs = aheadNs;
    thread.setDaemon(true);
    thread.start();
  }

  String runId() {
    return hello.runId(1);
  }

  int rank() {
    return hello.rank();
  }

  boolean uses(Path agentSocket) {
    return socket.equals(agentSocket);
  }

  long sentSteps() {
    return sentSteps;
  }

  long connections() {
    return connections;
  }

  long stepsDue() {
    return (UnixClock.nowNs() - startNs) / STEP_NS;
  }

  void endAfter(long steps) {
    lastStep = steps - 1;
  }

  private void run() {
    while (!Thread.currentThread().isInterrupted() && sentSteps <= lastStep) {
      try (SocketChannel opened = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
        channel = opened;
        send(Frame.ofJson(Frame.HELLO, 1, hello));
        connections++;
        while (sentSteps <= lastStep) {
          LockSupport.parkNanos(startNs + (sentSteps + 1) * STEP_NS - UnixClock.nowNs());
          step(sentSteps);
          sentSteps++;
        }
      } catch (IOException noAgent) {
        LockSupport.parkNanos(STEP_NS);
      }
    }
  }

  private void step(long step) throws IOException {
    long beginNs = startNs + aheadNs + step * STEP_NS;
    long nextNs = beginNs + STEP_NS;
    StepMark mark =
        new StepMark(
            step,
            null,
            new Shape(0L, 4L, 4L, 100L, 0L),
            beginNs,
            beginNs + STEP_NS * 9 / 10,
            null,
            false,
            false,
            false,
            null,
            EngineDetail.newBuilder().build());
    send(new Frame(Frame.STEPS, 1, StepRecords.encode(new StepRecords.Step(mark, false))));
    if (step % REPORT_EVERY_STEPS == 0 || step == lastStep) {
      send(
          Frame.ofJson(
              Frame.PROGRESS,
              1,
              new WorkerProgress(
                  step + 1,
                  nextNs,
                  step + 1,
                  0,
                  nextNs,
                  0,
                  "absent",
                  null,
                  false,
                  0,
                  null,
                  -aheadNs,
                  step == lastStep)));
    }
  }

  private void send(Frame frame) throws IOException {
    channel.write(frame.encode());
  }

  @Override
  public void close() throws InterruptedException {
    thread.interrupt();
    thread.join();
  }
}
