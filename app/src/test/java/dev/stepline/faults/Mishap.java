package dev.stepline.faults;

import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;

/** What a round can do to a deployment. Those of one episode begin in this order. */
enum Mishap {
  SECOND_JOINS("A second instance joins"),
  HOST_SILENT("A host goes silent"),
  POISON("Poison records"),
  S3_500("S3 answers 500 to 60% of requests"),
  S3_503("S3 answers 503 to all"),
  S3_SLOW("S3 takes up to 2 s a request"),
  KILL_SINK("`kill -9` of the sink"),
  KILL_ANALYSIS("`kill -9` of the analysis"),
  KILL_AGENT("`kill -9` of an agent"),
  STATE_DELETED("Both roles killed, their data folders deleted"),
  SECOND_LEAVES("The second instance leaves"),
  SECOND_DIES("The second instance is killed for good"),
  KILL_BROKER("`kill -9` of the broker"),
  KILL_STARTING("`kill -9` again, during the restart");

  private static final List<Mishap> KILLS = List.of(KILL_SINK, KILL_ANALYSIS, KILL_AGENT);
  private static final List<Mishap> ALONE =
      List.of(HOST_SILENT, POISON, S3_500, S3_503, S3_SLOW, STATE_DELETED, KILL_BROKER);
  private static final List<Mishap> BESIDE_KILLS = List.of(POISON, S3_500, S3_SLOW, KILL_BROKER);
  private static final int KILLS_FOR_EACH_OF_THE_REST = 50;

  private final String label;

  Mishap(String label) {
    this.label = label;
  }

  String label() {
    return label;
  }

  /** Every kind once, overlapping to save time. */
  static List<Set<Mishap>> shortRound() {
    return List.of(
        EnumSet.of(POISON, S3_500, KILL_SINK, KILL_ANALYSIS, KILL_AGENT),
        EnumSet.of(SECOND_JOINS, HOST_SILENT, S3_503),
        EnumSet.of(S3_SLOW, STATE_DELETED, SECOND_LEAVES, KILL_BROKER));
  }

  /** Exactly this many kills, most of them alone, with the other faults between them. */
  static List<Set<Mishap>> longRound(int kills, Random random) {
    List<Set<Mishap>> episodes = new ArrayList<>();
    for (int left = kills; left > 0; ) {
      Set<Mishap> episode = EnumSet.of(KILLS.get(random.nextInt(KILLS.size())));
      int draw = random.nextInt(10);
      if (draw == 0 && left >= KILLS.size()) {
        episode.addAll(KILLS);
      } else if (draw == 1 && left >= 2) {
        episode.add(KILL_STARTING);
      }
      left -= episode.size();
      if (draw == 0) {
        episode.add(BESIDE_KILLS.get(random.nextInt(BESIDE_KILLS.size())));
      }
      episodes.add(episode);
    }
    int repeats = Math.max(1, kills / KILLS_FOR_EACH_OF_THE_REST);
    Collections.nCopies(repeats, ALONE).stream()
        .flatMap(List::stream)
        .forEach(mishap -> episodes.add(EnumSet.of(mishap)));
    Collections.shuffle(episodes, random);
    int stretch = episodes.size() / (repeats + 1);
    for (int visit = repeats; visit >= 0; visit--) {
      // The second instance stays for a few episodes.
      int joins = visit * stretch + random.nextInt(stretch - 1);
      episodes.add(
          Math.min(joins + 3, (visit + 1) * stretch - 1),
          EnumSet.of(visit % 2 == 0 ? SECOND_DIES : SECOND_LEAVES));
      episodes.add(joins, EnumSet.of(SECOND_JOINS));
    }
    return episodes;
  }
}
