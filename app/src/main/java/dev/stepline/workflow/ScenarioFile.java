package dev.stepline.workflow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.producers.load.UserText;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.SlaCriterion;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.io.FilenameUtils;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.constructor.SafeConstructor;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.error.YAMLException;

/** Reads a scenario in YAML. Ours are files of the same form. */
final class ScenarioFile {

  private static final List<String> OURS = List.of("chatbot", "rag", "batch", "code");

  /** At the top of the file, these hold for every phase that does not set them itself. */
  private static final List<String> SETTINGS =
      List.of(
          "requests",
          "concurrency",
          "rate",
          "arrivals",
          "warm_up",
          "max_tokens",
          "prompt_set",
          "prompt_file",
          "prompt_tokens",
          "turns");

  private final Path file;
  private final List<SlaCriterion> sla = new ArrayList<>();

  private ScenarioFile(Path file) {
    this.file = file;
  }

  static LoadPlan read(String nameOrFile) {
    String name = nameOrFile.strip().toLowerCase(Locale.ROOT);
    Path file = Path.of(OURS.contains(name) ? name + ".yaml" : nameOrFile);
    if (!OURS.contains(name) && !Files.exists(file)) {
      throw new BadInputException(
          nameOrFile + ": no such file, and not one of " + String.join(", ", OURS));
    }
    String text = OURS.contains(name) ? resource(name) : UserText.read(file, 1);
    try {
      return new ScenarioFile(file).plan(parse(text));
    } catch (BadInputException e) {
      throw BadInputException.of(file, e);
    }
  }

  private static String resource(String name) {
    try (InputStream in =
        requireNonNull(ScenarioFile.class.getResourceAsStream("scenarios/" + name + ".yaml"))) {
      return new String(in.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static @Nullable Object parse(String text) {
    LoaderOptions options = new LoaderOptions();
    options.setAllowDuplicateKeys(false);
    try {
      return new Yaml(new SafeConstructor(options)).load(text);
    } catch (MarkedYAMLException e) {
      throw new BadInputException(
          "line " + (e.getProblemMark().getLine() + 1) + ": not YAML: " + e.getProblem());
    } catch (YAMLException | IllegalArgumentException | ClassCastException e) {
      // The last two come of a value that does not fit its tag.
      throw new BadInputException("not YAML: " + BadInputException.describe(e));
    }
  }

  private LoadPlan plan(@Nullable Object document) {
    Map<String, Object> top =
        fields("a scenario", document, "name", "description", "sla", "phases");
    addCriteria(top.get("sla"), null);
    if (!(top.get("phases") instanceof List<?> listed)) {
      throw new BadInputException("it needs 'phases': a list of loads");
    }
    List<LoadPhase> phases = new ArrayList<>();
    for (Object entry : listed) {
      try {
        phases.add(phase(top, fields("a phase", entry, "name", "sla"), phases.size()));
      } catch (BadInputException e) {
        throw new BadInputException("phase " + (phases.size() + 1) + ": " + e.getMessage());
      }
    }
    Object name = top.getOrDefault("name", FilenameUtils.getBaseName(file.toString()));
    return new LoadPlan(text("name", name), phases, sla, null);
  }

  private LoadPhase phase(Map<String, Object> top, Map<String, Object> own, int index) {
    LoadPhase.Builder phase =
        LoadPhase.newBuilder()
            .setName(text("name", own.getOrDefault("name", "phase " + (index + 1))))
            .setWarmUpRequests(index == 0 ? LoadPlan.USUAL_WARM_UP_REQUESTS : 0);
    for (Map<String, Object> settings : List.of(top, own)) {
      SETTINGS.stream()
          .filter(settings::containsKey)
          .forEach(key -> set(phase, key, requireNonNull(settings.get(key))));
    }
    if (!phase.hasRequests()) {
      throw new BadInputException("it needs 'requests'");
    }
    addCriteria(own.get("sla"), phase.getName());
    LoadPhase built = phase.build();
    LoadPlan.check(built);
    return built;
  }

  private void set(LoadPhase.Builder phase, String key, Object value) {
    String text = text(key, value);
    switch (key) {
      case "requests" -> phase.setRequests(whole(key, text));
      case "concurrency" -> phase.setConcurrency(whole(key, text));
      case "rate" ->
          phase.setRatePerSecond(Double.valueOf(require(key, text, "\\d*\\.?\\d+", "a number")));
      case "arrivals" ->
          phase.setEvenArrivals(
              require(key, text, "(?i)even|random", "even or random").equalsIgnoreCase("even"));
      case "warm_up" -> phase.setWarmUpRequests(whole(key, text));
      case "max_tokens" -> phase.setMaxTokens(whole(key, text));
      case "prompt_set" -> phase.setPrompts(text.toLowerCase(Locale.ROOT)).setPromptFile(null);
      case "prompt_file" -> phase.setPromptFile(file.resolveSibling(text).toString());
      case "prompt_tokens" -> phase.setPromptTokens(whole(key, text));
      default -> phase.setTurns(whole(key, text));
    }
  }

  private void addCriteria(@Nullable Object criteria, @Nullable String phase) {
    if (criteria instanceof Map<?, ?> limits) {
      limits.forEach(
          (name, limit) ->
              sla.add(
                  SlaCriterion.newBuilder(SlaText.parse(text("sla", name), text("sla", limit)))
                      .setPhase(phase)
                      .build()));
    } else if (criteria != null) {
      throw new BadInputException("'sla' takes lines such as 'ttft_p95: 500ms'");
    }
  }

  /** Names are taken in any letter case, with hyphens or underscores. An empty one is left out. */
  private static Map<String, Object> fields(String what, @Nullable Object node, String... others) {
    List<String> known = Stream.concat(Stream.of(others), SETTINGS.stream()).toList();
    if (!(node instanceof Map<?, ?> entries)) {
      throw new BadInputException(
          what + " takes 'name: value' lines, of " + String.join(", ", known));
    }
    Map<String, Object> fields = new HashMap<>();
    entries.forEach(
        (name, value) -> {
          String key = text("a name", name).toLowerCase(Locale.ROOT).replace('-', '_');
          if (!known.contains(key)) {
            throw new BadInputException(
                what
                    + " has no '"
                    + Text.shorten(key, 60)
                    + "'; it has "
                    + String.join(", ", known));
          } else if (value != null && fields.put(key, value) != null) {
            throw new BadInputException("'" + key + "' is given twice");
          }
        });
    return fields;
  }

  private static String text(String key, @Nullable Object value) {
    if (value == null || value instanceof Collection || value instanceof Map) {
      throw new BadInputException(key + " needs one value");
    }
    return value.toString().strip();
  }

  private static int whole(String key, String text) {
    return (int) Double.parseDouble(require(key, text, "\\d{1,9}(\\.0)?", "a whole number"));
  }

  private static String require(String key, String text, String pattern, String expected) {
    if (!text.matches(pattern)) {
      throw new BadInputException(key + " is '" + Text.shorten(text, 60) + "', not " + expected);
    }
    return text;
  }
}
