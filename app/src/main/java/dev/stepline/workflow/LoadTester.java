package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.load.LoadCaveats;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.load.LoadClient;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The Java API of {@code bench} and {@code analyze}. It runs one test at a time. Every failure that
 * the caller can put right is a {@link BadInputException}; a failed request is only a figure.
 */
public final class LoadTester {

  private static final int MOST_NAME_CHARS = 200;

  private final @Nullable KafkaAccess kafka;
  private final S3Options s3;
  private final Progress progress;
  private final Consumer<String> messages;
  private volatile boolean stopped;
  private volatile @Nullable LoadClient running;

  /** With a broker in this process, the AWS SDK's own settings, and no progress reports. */
  public LoadTester() {
    this(null, S3Options.DEFAULTS, Progress.NONE, message -> {});
  }

  /** With a cluster, a test that is not stored is published for the service. */
  public LoadTester(
      @Nullable KafkaAccess kafka, S3Options s3, Progress progress, Consumer<String> messages) {
    this.messages = messages;
    this.kafka = kafka;
    this.s3 = s3;
    this.progress = progress;
  }

  /** An interrupt does what {@link #stop} does, and is still pending when this returns. */
  public LoadResult run(LoadJob job) {
    return run(job, result -> {});
  }

  /**
   * Also gives the figures as soon as the last request ends, so they outlive a failure to store.
   */
  public LoadResult run(LoadJob job, Consumer<LoadResult> measured) {
    Measuring measuring = new Measuring(job, measured);
    try {
      Output output = job.output();
      if (output == null) {
        return runUnstored(job, measuring);
      }
      Stepline.StoredRun stored =
          new Stepline(kafka, s3, progress)
              .run(
                  job.plan().scenario() == null ? "bench" : "analyze",
                  measuring::events,
                  requireNonNullElse(job.rules(), RuleSettings.DEFAULTS),
                  output);
      return measuring.with(stored.result(), stored.report());
    } finally {
      if (measuring.interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** From any thread. The test ends at once with what it has, and so does any later one. */
  public void stop() {
    stopped = true;
    LoadClient client = running;
    if (client != null) {
      client.stop();
    }
  }

  private LoadResult runUnstored(LoadJob job, Measuring measuring) {
    try (Cleanup cleanup = new Cleanup()) {
      Cluster cluster = kafka == null ? null : Cluster.open(kafka, cleanup);
      RunEvents events = measuring.events(cleanup.open(Spool::new));
      if (cluster != null) {
        KafkaPass.publish(events, cluster, null, progress);
      }
      RuleSettings rules = job.rules();
      if (rules != null) {
        ResultCollector collector = new ResultCollector();
        events.forEach(
            progress,
            "Analysing",
            new RunAnalysis(RunMemory.volatileOnly(), rules, collector::accept)::accept);
        return measuring.with(collector.result(), null);
      }
      LoadResult result = requireNonNull(measuring.result);
      return cluster == null
          ? result
          : new LoadResult(
              result.figures(), result.notices(), null, null, events.record().getRunId());
    }
  }

  /** The test itself, as a source of a run's events. */
  private final class Measuring {
    private final LoadJob job;
    private final Consumer<LoadResult> measured;
    private @Nullable LoadResult result;
    private boolean interrupted;

    Measuring(LoadJob job, Consumer<LoadResult> measured) {
      this.job = job;
      this.measured = measured;
    }

    RunEvents events(Spool spool) {
      try (ServerWatch watch =
              job.rules() == null ? null : new ServerWatch(job.watch(), kafka, s3, messages);
          LoadPhases phases = new LoadPhases(job, spool, progress)) {
        LoadClient client = phases.client();
        running = client;
        if (stopped) {
          client.stop();
        }
        client.connect();
        if (watch != null) {
          watch.start(job.target());
        }
        LoadFigures figures = phases.run();
        interrupted = client.wasInterrupted();
        List<String> notices =
            Stream.concat(client.notices().stream(), LoadCaveats.of(figures).stream()).toList();
        result = new LoadResult(figures, notices, null, null, null);
        measured.accept(result);
        RunEvents events = new RunEvents(recordOf(figures.test(), notices));
        events.addRequests(phases.requests());
        if (watch != null) {
          watch.finish(figures, phases.requests(), events, spool, () -> stopped || interrupted);
        }
        return events;
      } finally {
        running = null;
      }
    }

    LoadResult with(RunResult run, @Nullable String report) {
      return new LoadResult(
          requireNonNull(result).figures(), run.notices(), run, report, run.run().getRunId());
    }
  }

  private static RunRecord.Builder recordOf(LoadTest test, List<String> notices) {
    String name = (test.getScenario() == null ? "" : test.getScenario() + ": ") + test.getLabel();
    return RunRecord.newBuilder()
        .setName(Text.shorten(name, MOST_NAME_CHARS))
        .setSettings(RunSettings.newBuilder().setMode(CorrectionMode.NONE).build())
        .setNotices(new ArrayList<>(notices))
        .setLoadTest(test);
  }
}
