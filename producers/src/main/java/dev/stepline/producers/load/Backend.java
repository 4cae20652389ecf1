package dev.stepline.producers.load;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A kind of server: where it usually is, where its key is, and what it accepts. */
public enum Backend {
  VLLM("http://localhost:8000", true, "VLLM_API_KEY", "OPENAI_API_KEY"),
  SGLANG("http://localhost:30000", true, "OPENAI_API_KEY", null),
  OLLAMA("http://localhost:11434", false, "OLLAMA_API_KEY", null),
  OPENROUTER("https://openrouter.ai/api/v1", false, "OPENROUTER_API_KEY", null),
  OPENAI("https://api.openai.com/v1", false, "OPENAI_API_KEY", null),
  /** Each deployment has an address of its own. */
  MODAL(null, true, "VLLM_API_KEY", null),
  GENERIC(null, true, "OPENAI_API_KEY", "VLLM_API_KEY");

  private final @Nullable String usualUrl;
  private final boolean fixesOutput;
  private final String keyVariable;
  private final @Nullable String otherKeyVariable;

  Backend(
      @Nullable String usualUrl,
      boolean fixesOutput,
      String keyVariable,
      @Nullable String otherKeyVariable) {
    this.usualUrl = usualUrl;
    this.fixesOutput = fixesOutput;
    this.keyVariable = keyVariable;
    this.otherKeyVariable = otherKeyVariable;
  }

  public static Backend named(String name) {
    for (Backend backend : values()) {
      if (backend.id().equalsIgnoreCase(name.strip())) {
        return backend;
      }
    }
    throw new BadInputException(
        "the back end '"
            + Text.shorten(name, 60)
            + "' is not one of "
            + Arrays.stream(values()).map(Backend::id).collect(Collectors.joining(", ")));
  }

  public String id() {
    return name().toLowerCase(Locale.ROOT);
  }

  public String usualUrl() {
    if (usualUrl == null) {
      throw new BadInputException(
          "the back end " + id() + " has no usual address; give --base-url");
    }
    return usualUrl;
  }

  /** The variables that may hold its key, in order. */
  public List<String> keyVariables() {
    return Stream.of("STEPLINE_API_KEY", keyVariable, otherKeyVariable)
        .filter(Objects::nonNull)
        .toList();
  }

  /** Whether it may know {@code ignore_eos}. */
  boolean fixesOutput() {
    return fixesOutput;
  }
}
