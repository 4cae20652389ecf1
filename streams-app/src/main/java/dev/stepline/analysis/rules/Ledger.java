package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.PublishedFindings;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.RunRecord;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The latest state of some findings, and which changes subscribers are told of. */
final class Ledger {
  private static final int ID_BYTES = 8;

  /** Closed findings beyond this are forgotten, the least severe first, to keep the seal small. */
  private static final int MOST_KEPT = 24;

  /** A finite run has only one seal, so it keeps more. */
  private static final int MOST_KEPT_IN_ONE_SEAL = 64;

  private final RunRecord run;
  private final RuleSettings settings;
  private final StoredValue<PublishedFindings> known;
  private final Consumer<Finding> subscribers;

  Ledger(
      RunMemory memory,
      String key,
      RunRecord run,
      RuleSettings settings,
      Consumer<Finding> subscribers) {
    this.run = run;
    this.settings = settings;
    this.known = memory.value(key, new PublishedFindings(new ArrayList<>()));
    this.subscribers = subscribers;
  }

  List<Finding> findings() {
    return known.get().getFindings();
  }

  /**
   * Takes all that holds for one rule. A finding opens when its rule first gives it, and closes
   * when the rule says so or no longer gives it. It is updated when its severity or its blame
   * changes, and by the first capture that bears on it.
   */
  void update(RuleId rule, Map<String, Finding.Builder> drafts, @Nullable Long nowNs) {
    Map<String, Finding> holding = new LinkedHashMap<>();
    drafts.forEach(
        (key, draft) -> {
          Finding finding = complete(rule, key, draft, nowNs);
          holding.put(finding.getId(), finding);
        });
    for (Finding before : List.copyOf(findings())) {
      if (before.getRule().equals(rule.key())) {
        change(before, holding.remove(before.getId()), nowNs);
      }
    }
    holding.values().stream()
        .filter(finding -> !isClosed(finding))
        .forEach(opened -> publish(opened, true));
  }

  private Finding complete(RuleId rule, String key, Finding.Builder draft, @Nullable Long nowNs) {
    Finding finding =
        draft
            .setId(Digests.idOf(run.getRunId() + "\n" + rule.key() + "\n" + key, ID_BYTES))
            .setRunId(run.getRunId())
            .setRunName(run.getName())
            .setSimulated(run.getSimulated())
            .setRule(rule.key())
            .setState(draft.hasState() ? draft.getState() : FindingState.OPEN)
            .setAsOfNs(nowNs)
            .build();
    finding.setSilenced(settings.silences(finding));
    return finding;
  }

  private void change(Finding before, @Nullable Finding now, @Nullable Long nowNs) {
    if (isClosed(before)) {
      if (now != null && !isClosed(now)) {
        publish(now, true);
      }
    } else if (now == null || isClosed(now)) {
      Finding closed =
          Finding.newBuilder(requireNonNullElse(now, before))
              .setState(FindingState.CLOSED)
              .setSeverity(before.getSeverity())
              .setSilenced(before.getSilenced())
              .setAsOfNs(nowNs)
              .build();
      publish(closed, true);
    } else if (now.getSilenced() != before.getSilenced()) {
      if (now.getSilenced()) {
        // Subscribers will hear no more of it, so it must not stay open with them.
        subscribers.accept(Finding.newBuilder(now).setState(FindingState.CLOSED).build());
      }
      publish(now, true);
    } else {
      Finding same =
          Finding.newBuilder(now).setState(before.getState()).setAsOfNs(before.getAsOfNs()).build();
      boolean news = !blameOf(now).equals(blameOf(before));
      publish(news ? Finding.newBuilder(now).setState(FindingState.UPDATED).build() : same, news);
    }
  }

  private static List<@Nullable Object> blameOf(Finding finding) {
    return Arrays.asList(
        finding.getSeverity(),
        finding.getCause(),
        finding.getCertainty(),
        finding.getKernel(),
        finding.getLayer(),
        finding.getCause() == null ? null : finding.getRanks(),
        finding.getEvidence().stream()
            .anyMatch(each -> each.getName().equals(Verdicts.CAPTURED_STEP)));
  }

  private void publish(Finding finding, boolean news) {
    keep(finding);
    if (news && !finding.getSilenced()) {
      subscribers.accept(finding);
    }
  }

  void keep(Finding finding) {
    List<Finding> all = known.edit().getFindings();
    int index = all.stream().map(Finding::getId).toList().indexOf(finding.getId());
    if (index >= 0) {
      all.set(index, finding);
      return;
    }
    all.add(finding);
    if (all.size() > (run.getSettings().getSegmentNs() == 0 ? MOST_KEPT_IN_ONE_SEAL : MOST_KEPT)) {
      all.stream()
          .filter(Ledger::isClosed)
          .min(Comparator.comparing(Finding::getSeverity))
          .ifPresent(all::remove);
    }
  }

  static boolean isClosed(Finding finding) {
    return finding.getState() == FindingState.CLOSED;
  }
}
