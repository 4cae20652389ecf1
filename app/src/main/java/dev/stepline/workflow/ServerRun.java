package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.diagnosis.Join;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.workflow.WatchOptions.JoinOptions;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Reads the part of a server's own run that a load test was in, as soon as it is there. */
final class ServerRun {
  private static final Duration POLL = Duration.ofSeconds(2);

  /** Healthy steps before the test teach what is slow; the margin also allows for other clocks. */
  private static final long BEFORE_NS = Duration.ofMinutes(2).toNanos();

  /** An agent sends a step well before the samples from this much later. */
  private static final long STEPS_WITHIN_NS = Duration.ofSeconds(5).toNanos();

  /** An agent repeats a run's record every five minutes. */
  private static final Duration RECORD_WITHIN = Duration.ofMinutes(6);

  private final JoinOptions options;
  private final @Nullable KafkaAccess kafka;
  private final S3Options s3;

  /** The samples are those around the test, on the server's clock. */
  record Joined(Join join, RunResult run, List<GpuSample> samples) {
    /** Whether waiting could add nothing: the steps and samples are all there, or never will be. */
    private boolean reaches(long testEndNs) {
      long endNs = testEndNs + join.aheadNs();
      OptionalLong sampledNs =
          samples.stream().mapToLong(sample -> requireNonNull(sample.getTimeNs())).max();
      JoinFigures found = join.figures();
      return found.getJoinedRequests() == found.getRequests()
          ? sampledNs.orElse(endNs) >= endNs
          : found.getJoinedRequests() > 0 && sampledNs.orElse(endNs) > endNs + STEPS_WITHIN_NS;
    }
  }

  /** Refuses, before the test, a run that could not be found after it. */
  ServerRun(JoinOptions options, @Nullable KafkaAccess kafka, S3Options s3) {
    this.options = options;
    this.kafka = kafka;
    this.s3 = s3;
    String store = options.store();
    String run = Text.shorten(options.run(), 200);
    if (store != null && !StoredRuns.isRunId(options.run())) {
      throw new BadInputException(
          "--run "
              + run
              + ": with --store it is an id such as live-0123456789abcdef, which the agent prints");
    } else if (store != null) {
      try (Storage storage = Storage.at(store, s3)) {
        if (!ServiceMark.covers(storage, s3) && !StoredRuns.areAt(storage)) {
          throw new BadInputException("--store " + store + ": no service stores runs there");
        }
      }
    } else if (!isLocation() && (kafka == null || !StoredRuns.isRunId(options.run()))) {
      throw new BadInputException(
          "--run "
              + run
              + (StoredRuns.isRunId(options.run())
                  ? " needs --bootstrap, the service's Kafka, or --store, where it stores runs"
                  : ": it is no run's id, and no file or folder"));
    }
  }

  private boolean isLocation() {
    return Storage.isS3(options.run()) || Files.exists(Path.of(options.run()));
  }

  /** Throws {@link BadInputException} if none of the requests is there in time. */
  Joined await(
      LoadFigures test,
      Iterable<RequestRecord> requests,
      BooleanSupplier stopped,
      Consumer<String> messages) {
    long deadlineNs = System.nanoTime() + options.patience().toNanos();
    for (boolean first = true; ; first = false) {
      boolean last =
          System.nanoTime() >= deadlineNs
              || stopped.getAsBoolean()
              || Thread.currentThread().isInterrupted();
      try {
        Joined joined = read(test, requests);
        if (last || joined.reaches(test.all().endNs())) {
          return requireSome(joined);
        }
      } catch (BadInputException e) {
        if (last) {
          throw e;
        }
      }
      if (first) {
        messages.accept(
            "Waiting up to "
                + Text.duration(options.patience().toNanos())
                + " for the test's steps in "
                + Text.shorten(options.run(), 200));
      }
      LockSupport.parkNanos(Math.min(POLL.toNanos(), deadlineNs - System.nanoTime()));
    }
  }

  private static Joined requireSome(Joined joined) {
    if (joined.join().figures().getJoinedRequests() == 0) {
      throw new BadInputException(
          "none of the requests is whole in the steps of "
              + joined.run().run().getRunId()
              + "; check that it is this server's run, that it has the plugin, and --join-wait");
    }
    return joined;
  }

  private Joined read(LoadFigures test, Iterable<RequestRecord> requests) {
    long fromNs = test.all().startNs() - BEFORE_NS;
    List<GpuSample> samples = new ArrayList<>();
    Reading reading =
        new Reading(
            record -> {
              if (record.getBody() instanceof TimelinePart part) {
                part.getEntries().stream()
                    .map(TimelineEntry::getValue)
                    .forEach(
                        entry -> {
                          if (entry instanceof GpuSample sample
                              && sample.getUuid() != null
                              && requireNonNullElse(sample.getTimeNs(), Long.MIN_VALUE) >= fromNs) {
                            samples.add(sample);
                          }
                        });
              }
            },
            true,
            startsNs -> index -> index + 1 == startsNs.size() || startsNs.get(index + 1) > fromNs);
    RunResult run = load(test, reading);
    return new Joined(new Join(test.test(), requests, run.run(), run.steps()), run, samples);
  }

  private RunResult load(LoadFigures test, Reading reading) {
    InputLoader loader = new InputLoader(s3, Progress.NONE);
    String store = options.store();
    if (store != null) {
      try (Storage storage = Storage.at(store, s3)) {
        return StoredRuns.read(storage, options.run(), Inputs.ALL_SEGMENTS, reading);
      }
    } else if (kafka == null || isLocation()) {
      return loader.load(Inputs.of(options.run()), reading);
    }
    try (Cleanup cleanup = new Cleanup()) {
      String copy = cleanup.temporaryFolder("stepline-join-").toString();
      long seconds =
          Duration.ofNanos(UnixClock.nowNs() - test.all().startNs())
              .plus(RECORD_WITHIN)
              .toSeconds();
      new Recorder(kafka, s3, Progress.NONE, message -> {})
          .record(
              new EventChoice(options.run(), RunRange.parse("-" + seconds + "s..", ZoneOffset.UTC)),
              copy);
      return loader.load(Inputs.of(copy), reading);
    }
  }
}
