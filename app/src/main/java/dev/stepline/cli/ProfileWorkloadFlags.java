package dev.stepline.cli;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Workload;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** What {@code profile} runs. Flags replace what a workload's file says. */
final class ProfileWorkloadFlags {
  @Option(names = "--model", paramLabel = "MODEL", description = "What vLLM loads.")
  private @Nullable String model;

  @Option(names = "--prompt", paramLabel = "TEXT", description = "Give it again for a batch.")
  private List<String> prompts = new ArrayList<>();

  @Option(
      names = "--max-tokens",
      paramLabel = "N",
      description = "To generate for each prompt. Default: 32.")
  private @Nullable Integer maxTokens;

  @Option(names = "--repeats", paramLabel = "N", description = "The first is warm-up. Default: 4.")
  private @Nullable Integer repeats;

  @Option(
      names = "--exec-mode",
      paramLabel = "MODE",
      description = "eager (the default), compile or graphs.")
  private @Nullable String execMode;

  @Option(names = "--max-model-len", paramLabel = "N", description = "Default: 2048.")
  private @Nullable Integer maxModelLen;

  @Option(
      names = "--llm",
      paramLabel = "NAME=VALUE",
      description = "An argument of vLLM's LLM. The value is JSON, or else text.")
  private Map<String, String> llm = new LinkedHashMap<>();

  @Option(
      names = "--sampling",
      paramLabel = "NAME=VALUE",
      description = "An argument of its SamplingParams.")
  private Map<String, String> sampling = new LinkedHashMap<>();

  @Option(
      names = "--driver",
      paramLabel = "MODULE:FUNCTION",
      description = "Called with (llm, repeat, workload) in place of generate.")
  private @Nullable String driver;

  @Option(
      names = "--command",
      paramLabel = "LINE",
      description = "In place of vLLM: a shell command whose program calls stepline.step.")
  private @Nullable String command;

  @Option(names = "--workload", paramLabel = "FILE", description = "A workload.json.")
  private @Nullable Path file;

  Workload workload() {
    Workload.Builder workload = file == null ? new Workload.Builder() : Workload.read(file);
    if (command != null) {
      boolean forVllm =
          Stream.of(file, maxTokens, execMode, maxModelLen, driver).anyMatch(Objects::nonNull)
              || prompts.size() + llm.size() + sampling.size() > 0;
      if (forVllm) {
        throw new BadInputException(
            "--command runs no vLLM of ours, so only --repeats, and --model as a label, go with it");
      }
      workload.command(List.of("sh", "-c", command)).model(command);
    }
    Optional.ofNullable(model).ifPresent(workload::model);
    Optional.ofNullable(maxTokens).ifPresent(workload::maxTokens);
    Optional.ofNullable(repeats).ifPresent(workload::repeats);
    Optional.ofNullable(execMode).map(Workload.ExecMode::of).ifPresent(workload::execMode);
    Optional.ofNullable(maxModelLen).ifPresent(workload::maxModelLen);
    Optional.ofNullable(driver).ifPresent(workload::driver);
    if (!prompts.isEmpty()) {
      workload.prompts(prompts);
    }
    return workload.llmKwargs(kwargs(llm)).samplingKwargs(kwargs(sampling)).build();
  }

  private static Map<String, Object> kwargs(Map<String, String> texts) {
    Map<String, Object> values = new HashMap<>();
    texts.forEach((name, text) -> values.put(name.replace('-', '_'), value(name, text)));
    return values;
  }

  private static @Nullable Object value(String name, String text) {
    // As Python spells them, they would be texts, and the text "False" is true.
    String json = Map.of("True", "true", "False", "false", "None", "null").getOrDefault(text, text);
    try {
      return JsonFiles.MAPPER
          .readerFor(Object.class)
          .with(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
          .readValue(json);
    } catch (JsonProcessingException e) {
      if (text.startsWith("{") || text.startsWith("[")) {
        throw BadInputException.of(name + " is not JSON", e);
      }
      return text;
    }
  }
}
