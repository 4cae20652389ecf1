package dev.stepline.workflow;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What a profile runs, the same in every stage: prompts on a vLLM engine, or a program that marks
 * its own steps. Begin with {@link #vllm} or {@link #command}.
 *
 * @param model what vLLM loads; for a program, only a label
 * @param repeats how often the workload runs in each process; the first is warm-up
 * @param llmKwargs more arguments of vLLM's {@code LLM}, as plain JSON values
 * @param samplingKwargs more arguments of its {@code SamplingParams}
 * @param driver {@code module:function}, called in place of {@code generate} for each repeat
 * @param command empty for vLLM
 */
public record Workload(
    String model,
    List<String> prompts,
    int maxTokens,
    int repeats,
    ExecMode execMode,
    int maxModelLen,
    Map<String, Object> llmKwargs,
    Map<String, Object> samplingKwargs,
    @Nullable String driver,
    List<String> command) {

  private static final int MOST_REPEATS = 10_000;

  /** How vLLM runs the model. */
  public enum ExecMode {
    EAGER,
    /** With torch.compile, and no CUDA graphs. */
    COMPILE,
    /** With both, as vLLM serves by default. */
    GRAPHS;

    public String key() {
      return name().toLowerCase(Locale.ROOT);
    }

    public static ExecMode of(String key) {
      return Arrays.stream(values())
          .filter(mode -> mode.key().equals(key))
          .findFirst()
          .orElseThrow(
              () ->
                  new BadInputException("exec mode '" + key + "': give eager, compile or graphs"));
    }
  }

  public Workload {
    prompts = List.copyOf(prompts);
    command = List.copyOf(command);
    // A value may be null, for Python's None.
    llmKwargs = Collections.unmodifiableMap(new TreeMap<>(llmKwargs));
    samplingKwargs = Collections.unmodifiableMap(new TreeMap<>(samplingKwargs));
    if (model.isBlank()) {
      throw new BadInputException("a workload needs --model, or a --command");
    } else if (maxTokens < 1 || maxModelLen < 1) {
      throw new BadInputException("--max-tokens and --max-model-len must be at least 1");
    } else if (repeats < 2 || repeats > MOST_REPEATS) {
      throw new BadInputException(
          "--repeats must be from 2 to " + Text.number(MOST_REPEATS) + ": the first is warm-up");
    } else if (command.isEmpty() && prompts.isEmpty() && driver == null) {
      throw new BadInputException("a workload needs a --prompt, or a --driver");
    } else if (prompts.contains("")) {
      throw new BadInputException("a prompt is empty");
    } else if (driver != null && !driver.matches("(?U)[\\w.]+:\\w+")) {
      throw new BadInputException("--driver '" + driver + "': give module:function");
    }
  }

  public static Builder vllm(String model, String... prompts) {
    return new Builder().model(model).prompts(List.of(prompts));
  }

  /** A program that marks its steps with the plugin's {@code stepline.step}. */
  public static Builder command(String... words) {
    return new Builder().model(String.join(" ", words)).command(List.of(words));
  }

  /** From a {@code workload.json}, ours or cascade-profiler's. */
  public static Builder read(Path file) {
    return ProfileWorkloadJson.read(file);
  }

  public boolean isVllm() {
    return command.isEmpty();
  }

  /** Holds the defaults. */
  public static final class Builder {
    private String model = "";
    private List<String> prompts = List.of();
    private int maxTokens = 32;
    private int repeats = 4;
    private ExecMode execMode = ExecMode.EAGER;
    private int maxModelLen = 2048;
    private final Map<String, Object> llmKwargs = new TreeMap<>();
    private final Map<String, Object> samplingKwargs = new TreeMap<>();
    private @Nullable String driver;
    private List<String> command = List.of();

    public Builder model(String value) {
      model = value;
      return this;
    }

    public Builder prompts(List<String> value) {
      prompts = value;
      return this;
    }

    public Builder maxTokens(int value) {
      maxTokens = value;
      return this;
    }

    public Builder repeats(int value) {
      repeats = value;
      return this;
    }

    public Builder execMode(ExecMode value) {
      execMode = value;
      return this;
    }

    public Builder maxModelLen(int value) {
      maxModelLen = value;
      return this;
    }

    public Builder driver(@Nullable String value) {
      driver = value;
      return this;
    }

    public Builder command(List<String> value) {
      command = value;
      return this;
    }

    /** Adds these to those that it has. */
    public Builder llmKwargs(Map<String, ?> more) {
      llmKwargs.putAll(more);
      return this;
    }

    /** Adds these to those that it has. */
    public Builder samplingKwargs(Map<String, ?> more) {
      samplingKwargs.putAll(more);
      return this;
    }

    public Workload build() {
      return new Workload(
          model,
          prompts,
          maxTokens,
          repeats,
          execMode,
          maxModelLen,
          llmKwargs,
          samplingKwargs,
          driver,
          command);
    }
  }
}
