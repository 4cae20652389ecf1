package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.recording.Playback;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Reject;
import dev.stepline.schemas.avro.RunRecord;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * Sends a recording, or events still in Kafka, through the topology. It only ever reads the user's
 * cluster, and joins no group there.
 */
final class Replayer {
  private final @Nullable KafkaAccess kafka;
  private final S3Options s3;
  private final Progress progress;
  private final Consumer<String> messages;

  /** The cluster is for replays that name no recording. */
  Replayer(
      @Nullable KafkaAccess kafka, S3Options s3, Progress progress, Consumer<String> messages) {
    this.kafka = kafka;
    this.s3 = s3;
    this.progress = progress;
    this.messages = messages;
  }

  ReplayResult replay(ReplayOptions options, String out, boolean force) {
    if ((options.recording() == null) == (kafka == null)) {
      throw new BadInputException(
          "replay reads a RECORDING or, with --bootstrap, Kafka; give one of them");
    }
    try (Cleanup cleanup = new Cleanup()) {
      Storage storage = cleanup.open(() -> Storage.at(out, s3));
      ReplayFolder.requireVacant(storage, s3, force);
      String source = requireNonNullElse(options.recording(), String.valueOf(kafka));
      Playback playback = open(options, source, cleanup);
      ReplayTerms terms = new ReplayTerms(playback, source, options, new InputLoader(s3, progress));
      RuleSettings rules = terms.rules();
      List<String> notices = new ArrayList<>(terms.notices());
      ReplayFolder folder = cleanup.open(() -> new ReplayFolder(storage, playback.runs()));
      folder.requireSameShape();
      ReplayPass pass = new ReplayPass(rules, cleanup);
      folder.mark(source, rules, cleanup.temporaryFolder("stepline-replay-"));
      Rejects rejects = new Rejects();
      pass.run(
          outlet -> play(playback, options.speed(), terms::describe, outlet),
          record -> {
            String written = folder.add(record, Progress.NONE);
            if (written != null && Double.isFinite(options.speed())) {
              messages.accept("Wrote " + written);
            }
          },
          rejects);
      if (folder.stored().isEmpty()) {
        throw new BadInputException(
            source + ": no run in it can be analysed: " + rejects.firstReason);
      } else if (rejects.count > 0) {
        notices.add(
            "The topology rejected "
                + Text.count(rejects.count, "record")
                + ". The first: "
                + rejects.firstReason
                + ".");
      }
      folder
          .unfinished()
          .forEach(id -> notices.add("The run " + id + " could not be analysed to its end."));
      return new ReplayResult(
          storage.location(),
          playback.condition().whole(),
          rules,
          folder.stored(),
          rejects.count,
          notices);
    }
  }

  private Playback open(ReplayOptions options, String source, Cleanup cleanup) {
    if (kafka != null) {
      String copy = cleanup.temporaryFolder("stepline-recording-").toString();
      new Recorder(kafka, s3, progress, messages).record(options.choice(), copy);
      return new Playback(cleanup.open(() -> new Recording(copy, s3)), Slice.ALL, source);
    }
    Recording recording = cleanup.open(() -> new Recording(source, s3));
    return new Playback(recording, options.choice().slice(recording::lastPublishedMs), source);
  }

  private void play(
      Playback playback,
      double speed,
      Function<RunExtent, RunRecord> describe,
      Consumer<SpecificRecord> outlet) {
    ReplayPace pace = new ReplayPace(speed, playback.runs());
    try (Progress.Task task = progress.start("Replaying", playback.condition().entries())) {
      playback.play(
          describe,
          (publishedMs, content) -> {
            try {
              pace.await(publishedMs, content);
            } catch (InterruptedException e) {
              Thread.currentThread().interrupt();
              throw new CancellationException();
            }
            outlet.accept(content);
          },
          task);
    }
  }

  private static final class Rejects implements Consumer<Reject> {
    private long count;
    private String firstReason = "it gave no results";

    @Override
    public void accept(Reject reject) {
      firstReason = count++ == 0 ? reject.getReason() : firstReason;
    }
  }
}
