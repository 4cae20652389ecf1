package dev.stepline.faults;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Cli;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The records of the output topics as digests, in lanes whose order is promised: a run's timeline,
 * and each finding's states.
 */
final class ResultLog {
  private record Lane(String run, String name) {}

  private final Map<Lane, List<String>> lanes = new HashMap<>();
  private final List<Finding> findings = new ArrayList<>();

  synchronized void add(TimelineRecord record) {
    add(
        new Lane(record.getRunId(), Topics.TIMELINES),
        EventCodec.of(TimelineRecord.class).encode(record));
  }

  synchronized void add(Finding finding) {
    findings.add(Finding.newBuilder(finding).build());
    add(
        new Lane(finding.getRunId(), Topics.FINDINGS + " " + finding.getId()),
        EventCodec.of(Finding.class).encode(finding));
  }

  synchronized void addJson(byte[] finding) {
    try {
      JsonNode fields = Cli.JSON.readTree(finding);
      add(
          new Lane(
              fields.required("run").asText(),
              Topics.FINDINGS_JSON + " " + fields.required("id").asText()),
          finding);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void add(Lane lane, byte[] value) {
    lanes
        .computeIfAbsent(lane, unused -> new ArrayList<>())
        .add(HexFormat.of().formatHex(Digests.sha256().digest(value)));
  }

  synchronized List<Finding> findings() {
    return List.copyOf(findings);
  }

  /** How the other's records differ from these, for the runs that are in this log. */
  synchronized List<String> differences(ResultLog actual) {
    Set<String> runs = lanes.keySet().stream().map(Lane::run).collect(Collectors.toSet());
    return Stream.concat(lanes.keySet().stream(), actual.lanes.keySet().stream())
        .distinct()
        .filter(
            lane -> runs.contains(lane.run()) && !recordsOf(lane).equals(actual.recordsOf(lane)))
        .map(
            lane ->
                lane.name()
                    + " of "
                    + lane.run()
                    + " differs: "
                    + actual.recordsOf(lane).size()
                    + " records for "
                    + recordsOf(lane).size())
        .toList();
  }

  private List<String> recordsOf(Lane lane) {
    return lanes.getOrDefault(lane, List.of());
  }
}
