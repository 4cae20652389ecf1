package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.load.ApiKey;
import dev.stepline.producers.load.Backend;
import dev.stepline.producers.load.ClientOptions;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.producers.load.ServerUrl;
import dev.stepline.schemas.BadInputException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The server under test, and how requests are made to it. */
final class ServerFlags {

  @Option(
      names = "--model",
      required = true,
      paramLabel = "NAME",
      description = "As the server names it.")
  private String model = "";

  @Option(
      names = "--base-url",
      paramLabel = "URL",
      description = "With or without /v1 or /v1/chat/completions. Default: the back end's.")
  private @Nullable String url;

  @Option(
      names = "--backend",
      paramLabel = "NAME",
      description =
          "vllm, sglang, ollama, openrouter, openai, modal or generic: sets the usual address and the key's variable. Default: generic with --base-url, else vllm.")
  private @Nullable String backend;

  @Option(
      names = "--api",
      paramLabel = "API",
      description = "chat or completions. Default: what the URL ends in, else chat.")
  private @Nullable String api;

  @Option(
      names = "--api-key-env",
      paramLabel = "VARIABLE",
      description =
          "The variable that holds the key. Default: STEPLINE_API_KEY, then the back end's.")
  private @Nullable String keyVariable;

  @Option(
      names = {"--label", "--name"},
      paramLabel = "TEXT",
      description = "Names this configuration in comparisons. Default: the model and the address.")
  private @Nullable String label;

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "For a whole request. Default: 120s.")
  private Duration timeout = ClientOptions.DEFAULTS.timeout();

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "Of the prompts' text and the arrivals. Default: 1.")
  private long seed = ClientOptions.DEFAULTS.seed();

  @Option(
      names = "--repeat-prompts",
      description = "Send the same prompts as an earlier test did, to measure a prefix cache.")
  private boolean repeatPrompts;

  @Option(
      names = "--ignore-eos",
      negatable = true,
      description = "Have every reply go on to its limit. Default: where the server takes it.")
  private @Nullable Boolean fixedOutput;

  @Option(
      names = "--extra-body",
      paramLabel = "JSON",
      description = "Fields to add to each request; a null removes one.")
  private String extraBody = ClientOptions.DEFAULTS.extraBody();

  LoadTarget target(Map<String, String> variables) {
    Backend kind = Backend.named(requireNonNullElse(backend, url == null ? "vllm" : "generic"));
    ApiKey key =
        ApiKey.find(keyVariable == null ? kind.keyVariables() : List.of(keyVariable), variables);
    if (keyVariable != null && key.secret() == null) {
      // What was given may be the key itself, so it is not repeated.
      throw new BadInputException("--api-key-env names a variable that is not set");
    }
    LoadTarget target =
        new LoadTarget(
            model, kind, ServerUrl.of(url == null ? kind.usualUrl() : url, isChat()), key);
    return label == null ? target : target.withLabel(label);
  }

  ClientOptions options() {
    return new ClientOptions(timeout, seed, repeatPrompts, fixedOutput, extraBody);
  }

  private @Nullable Boolean isChat() {
    if (api != null && !api.matches("(?i)chat|completions?")) {
      throw new BadInputException("--api is chat or completions");
    }
    return api == null ? null : api.equalsIgnoreCase("chat");
  }
}
