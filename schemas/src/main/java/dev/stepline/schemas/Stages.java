package dev.stepline.schemas;

import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.RunRecord;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The stages of a run whose ranks are different programs. Most runs have none. */
public final class Stages {
  private static final int MOST_LISTED_CHARS = 300;

  private Stages() {}

  /** Each stage's ranks, in the run's order. */
  public static Map<String, List<RankStage>> of(RunRecord run) {
    return run.getStages().stream()
        .collect(
            Collectors.groupingBy(RankStage::getStage, LinkedHashMap::new, Collectors.toList()));
  }

  public static Map<Integer, RankStage> byRank(RunRecord run) {
    Map<Integer, RankStage> byRank = new HashMap<>();
    run.getStages().forEach(place -> byRank.put(place.getRank(), place));
    return byRank;
  }

  /** Whether its ranks are not all peers. */
  public static boolean areSeveral(RunRecord run) {
    return of(run).size() > 1;
  }

  /** Their names, for a message. */
  public static String listed(RunRecord run) {
    return Text.shorten(String.join(", ", of(run).keySet()), MOST_LISTED_CHARS);
  }
}
