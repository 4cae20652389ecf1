package dev.stepline.faults;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** What a round did and found, as Markdown. */
final class Scoreboard {
  private static final String TOGETHER = "Several at once";

  private final Map<Mishap, Integer> times = new EnumMap<>(Mishap.class);
  private final Map<String, List<Long>> recoveriesNs = new HashMap<>();
  private final Map<Mishap, Map<String, Long>> evidence = new EnumMap<>(Mishap.class);
  private final List<String> notes = new ArrayList<>();
  private final List<String> faults = new ArrayList<>();

  void add(Set<Mishap> episode, long recoveryNs) {
    episode.forEach(mishap -> times.merge(mishap, 1, Integer::sum));
    String row =
        episode.size() == 1
            ? episode.iterator().next().label()
            : episode.contains(Mishap.KILL_STARTING) ? Mishap.KILL_STARTING.label() : TOGETHER;
    recoveriesNs.computeIfAbsent(row, unused -> new ArrayList<>()).add(recoveryNs);
  }

  /** Counts a sign that a fault met work in flight. */
  void count(Mishap mishap, String sign, long amount) {
    evidence
        .computeIfAbsent(mishap, unused -> new LinkedHashMap<>())
        .merge(sign, amount, Long::sum);
  }

  void note(String line) {
    notes.add(line);
  }

  void fail(List<String> found) {
    faults.addAll(found);
  }

  List<String> faults() {
    return faults;
  }

  String text() {
    List<String> lines = new ArrayList<>();
    if (!times.isEmpty()) {
      lines.add("| Fault | Times | What it met | Recovery when alone: median, longest |");
      lines.add("|---|---:|---|---|");
      times.forEach(
          (mishap, count) ->
              lines.add(
                  row(
                      mishap.label(),
                      count,
                      evidence.getOrDefault(mishap, Map.of()).entrySet().stream()
                          .map(sign -> sign.getValue() + " " + sign.getKey())
                          .collect(Collectors.joining("; ")))));
      lines.add(row(TOGETHER, recoveriesNs.getOrDefault(TOGETHER, List.of()).size(), ""));
      lines.add("");
    }
    lines.addAll(notes);
    lines.add(
        faults.isEmpty() ? "PASSED: nothing is lost in silence, doubled or changed." : "FAILED:");
    faults.forEach(fault -> lines.add("- " + fault));
    return String.join("\n", lines) + "\n";
  }

  private String row(String label, int count, String met) {
    List<Long> sorted = recoveriesNs.getOrDefault(label, List.of()).stream().sorted().toList();
    String recovery =
        sorted.isEmpty()
            ? ""
            : String.format(
                Locale.ROOT,
                "%.1f s, %.1f s",
                sorted.get(sorted.size() / 2) / 1e9,
                sorted.get(sorted.size() - 1) / 1e9);
    return "| " + label + " | " + count + " | " + met + " | " + recovery + " |";
  }
}
