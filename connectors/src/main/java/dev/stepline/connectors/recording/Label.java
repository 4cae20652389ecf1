package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.RecordingFile;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What each file's metadata says of its recording.
 *
 * @param writer the command that makes it
 * @param slice what it was asked to hold
 * @param rules the thresholds and silences that the events were judged by; null when unknown
 * @param cluster the id of the Kafka cluster that it is read from; null for none
 * @param wholeFromMs a run that first shows from this time on cannot have begun before it
 */
public record Label(
    String writer,
    Slice slice,
    @Nullable String rules,
    @Nullable String cluster,
    long wholeFromMs) {
  private static final String RUN = "stepline.run";
  private static final String FROM = "stepline.from_ms";
  private static final String TO = "stepline.to_ms";
  private static final String RULES = "stepline.rules";
  private static final String CLUSTER = "stepline.cluster";
  private static final String WHOLE_FROM = "stepline.whole_from_ms";

  static Label of(AvroHeader header) {
    return new Label(
        requireNonNullElse(header.text(RecordingFile.WRITER_KEY), ""),
        new Slice(
            header.text(RUN),
            number(header, FROM, Long.MIN_VALUE),
            number(header, TO, Long.MAX_VALUE)),
        header.text(RULES),
        header.text(CLUSTER),
        number(header, WHOLE_FROM, Long.MIN_VALUE));
  }

  static long number(AvroHeader header, String key, long otherwise) {
    String text = header.text(key);
    try {
      return text == null ? otherwise : Long.parseLong(text);
    } catch (NumberFormatException e) {
      throw new BadInputException("its " + key + " is not a number");
    }
  }

  Map<String, String> metadata() {
    Map<String, String> metadata = new TreeMap<>();
    metadata.put(RecordingFile.WRITER_KEY, writer);
    metadata.compute(
        WHOLE_FROM,
        (key, none) -> wholeFromMs == Long.MIN_VALUE ? null : String.valueOf(wholeFromMs));
    metadata.compute(RUN, (key, none) -> slice.run());
    metadata.compute(FROM, (key, none) -> slice.hasStart() ? String.valueOf(slice.fromMs()) : null);
    metadata.compute(TO, (key, none) -> slice.hasEnd() ? String.valueOf(slice.toMs()) : null);
    metadata.compute(RULES, (key, none) -> rules);
    metadata.compute(CLUSTER, (key, none) -> cluster);
    return metadata;
  }
}
