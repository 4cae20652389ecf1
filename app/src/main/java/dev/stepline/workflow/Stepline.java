package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.Attachments;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.recording.Label;
import dev.stepline.connectors.recording.RecordingWriter;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.report.Report;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.simulator.Scenario;
import dev.stepline.producers.simulator.Simulator;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.ReferencePoint;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Stepline's Java API. Every failure that the caller can put right is a {@link BadInputException}
 * with a one-line message.
 */
public final class Stepline {

  private final @Nullable KafkaAccess kafka;
  private final S3Options s3;
  private final Progress progress;
  private final InputLoader loader;
  private final Report.Part reportPart;

  /** A run that has been stored, and where its report is. */
  public record StoredRun(RunResult result, String location, String report) {}

  /** With a broker in this process, the AWS SDK's own settings, and no progress reports. */
  public Stepline() {
    this(null, S3Options.DEFAULTS, Progress.NONE);
  }

  /** With no cluster, whatever needs Kafka starts a broker in this process. */
  public Stepline(@Nullable KafkaAccess kafka, S3Options s3, Progress progress) {
    this(kafka, s3, progress, Report.Part.NONE);
  }

  private Stepline(
      @Nullable KafkaAccess kafka, S3Options s3, Progress progress, Report.Part reportPart) {
    this.reportPart = reportPart;
    this.kafka = kafka;
    this.s3 = s3;
    this.progress = progress;
    this.loader = new InputLoader(s3, progress);
  }

  /**
   * One whose reports hold a pass against this yardstick; null for none. The config gives shapes.
   */
  public Stepline withYardstick(@Nullable Yardsticks yardstick, @Nullable Path config) {
    return yardstick == null
        ? this
        : new Stepline(kafka, s3, progress, yardstick.reportPart(config));
  }

  /** The steps and findings of files or of a stored run. It needs no broker. */
  public RunResult read(Inputs inputs) {
    return loader.load(inputs);
  }

  /** The reference that an earlier run, table or recording teaches, for an agent. */
  public List<ReferencePoint> referenceOf(String location) {
    return loader.referenceOf(location);
  }

  /** Sends files through Kafka and the topology, and stores the run. */
  public StoredRun run(Inputs inputs, Output output) {
    if (inputs.options().followQuiet() != null && output.recording() != null) {
      throw new BadInputException(
          "--record needs the tracer's whole output, so it does not go with --follow");
    }
    return run(
        "run", spool -> loader.eventsToStore(inputs, spool), inputs.judging().rules(), output);
  }

  /** The same for a simulated deployment. */
  public StoredRun demo(Scenario scenario, Output output) {
    return run(
        "demo",
        spool -> Simulator.simulate(scenario, spool).events(),
        RuleSettings.DEFAULTS,
        output);
  }

  /** Publishes files for the service to analyse, and returns the run's id. */
  public String publish(Inputs inputs) {
    if (kafka == null) {
      throw new BadInputException("publish needs --bootstrap: the address of the service's Kafka");
    } else if (!inputs.judging().rules().equals(RuleSettings.DEFAULTS)) {
      throw new BadInputException(
          "the service judges what is published, so give thresholds and silences to serve");
    }
    try (Cleanup cleanup = new Cleanup()) {
      Cluster cluster = Cluster.open(kafka, cleanup);
      RunEvents events = loader.eventsToPublish(inputs, cleanup.open(Spool::new));
      KafkaPass.publish(events, cluster, null, progress);
      return events.record().getRunId();
    }
  }

  /**
   * Analyses every live or published run and stores it under a folder of its own, until the process
   * ends or the thread is interrupted.
   */
  public void serve(ServeOptions options, Consumer<String> messages) {
    try (Cleanup cleanup = new Cleanup()) {
      new Service(options, messages).run(kafka, s3, cleanup);
    }
  }

  /** For saving the input topics of this one's cluster. */
  public Recorder recorder(Consumer<String> messages) {
    if (kafka == null) {
      throw new BadInputException("record needs --bootstrap: the address of the service's Kafka");
    }
    return new Recorder(kafka, s3, progress, messages);
  }

  /**
   * Sends a recording, or events still in this one's cluster, through the topology. One run is
   * stored at the output itself, and several under their ids. Force replaces only an earlier
   * replay.
   */
  public ReplayResult replay(ReplayOptions options, Output output, Consumer<String> messages) {
    if (output.recording() != null) {
      throw new BadInputException("a replay is not recorded");
    }
    return new Replayer(kafka, s3, progress, messages)
        .replay(options, output.location(), output.force());
  }

  /** Sends any finite run's events through Kafka and the topology, and stores the run. */
  StoredRun run(
      String command, Function<Spool, RunEvents> source, RuleSettings rules, Output output) {
    try (Cleanup cleanup = new Cleanup()) {
      Storage storage = cleanup.open(() -> Storage.at(output.location(), s3));
      // Only the events can tell whether an unfinished upload is this run's.
      RunFolder.requireVacant(storage, output.force() || Attachments.areUnfinishedAt(storage));
      ReplayFolder.requireNone(storage);
      String recording = output.recording();
      Storage recorded = recording == null ? null : cleanup.open(() -> Storage.at(recording, s3));
      if (recorded != null) {
        RecordingWriter.requireVacant(recorded);
      }
      // The user's cluster is tried before the files are read; ours is started only for good files.
      Cluster given = kafka == null ? null : Cluster.open(kafka, cleanup);
      RunEvents events = source.apply(cleanup.open(Spool::new));
      Attachments attachments = new Attachments(events.record().getRunId(), events.attachments());
      attachments.requireRoom(storage, output.force());
      if (recorded != null) {
        record(
            events,
            new Label(command, Slice.ALL, StoredRules.toText(rules), null, Long.MIN_VALUE),
            recorded,
            cleanup);
      }
      SegmentWriter writer = cleanup.open(() -> new SegmentWriter(events.record().getRunId()));
      Cluster cluster = given != null ? given : Cluster.open(null, cleanup);
      new KafkaPass(cluster, progress).run(events, rules, writer, cleanup);
      writer.attach(attachments);
      writer.addToReport(reportPart);
      RunResult result = writer.render(storage, progress);
      try {
        attachments.requireRoom(storage, output.force());
        if (output.force()) {
          writer.replace(storage, progress);
        } else {
          writer.store(storage, progress);
        }
      } catch (BadInputException e) {
        if (Cleanup.isExiting()) {
          throw e;
        } else if (!events.attachments().isEmpty()) {
          throw new BadInputException(
              e.getMessage() + "; the same command stores what is still missing", e);
        }
        throw new BadInputException(e.getMessage() + "; the run is kept in " + writer.keep(), e);
      }
      return new StoredRun(result, storage.location(), storage.locationOf(RunFolder.REPORT));
    }
  }

  /** Before Kafka has them, so that a run which fails there can be tried again. */
  private void record(RunEvents events, Label label, Storage storage, Cleanup cleanup) {
    RecordingWriter writer =
        cleanup.open(
            () -> new RecordingWriter(storage, label, RecordingWriter.Roll.usualFor(storage)));
    events.forEach(progress, "Recording", writer::add);
    writer.finish(true);
  }
}
