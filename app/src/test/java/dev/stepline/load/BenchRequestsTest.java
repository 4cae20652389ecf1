package dev.stepline.load;

import static dev.stepline.load.Bench.arguments;
import static dev.stepline.load.Bench.json;
import static dev.stepline.load.Bench.run;
import static dev.stepline.load.Bench.values;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.cli.Main;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What is sent, and what is refused before anything is. */
class BenchRequestsTest {

  private static final String KEY = "sk-test-0123456789";

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "vllm, '', chat, /v1/chat/completions, VLLM_API_KEY, true",
    "sglang, /v1, completions, /v1/completions, STEPLINE_API_KEY, true",
    "openrouter, /api/v1/chat/completions, chat, /api/v1/chat/completions, OPENROUTER_API_KEY, false",
    "openai, /v1/, chat, /v1/chat/completions, OPENAI_API_KEY, false"
  })
  void eachBackEndGetsItsPathKeyAndFields(
      String backend, String tail, String api, String path, String variable, boolean fixed)
      throws Exception {
    try (var server = ScriptedServer.quick()) {
      JsonNode result =
          Cli.runWith(
                  Map.of(variable, KEY),
                  "bench",
                  "--model",
                  "m",
                  "--base-url",
                  server.url() + tail,
                  "--backend",
                  backend,
                  "--api",
                  api,
                  "--requests",
                  2,
                  "--max-tokens",
                  3,
                  "--json")
              .json();

      assertThat(values(result, "requests", "output_tokens")).containsExactly("2", "6");
      assertThat(server.seen())
          .hasSize(5)
          .allSatisfy(
              exchange -> {
                assertThat(exchange.path).isEqualTo(path);
                assertThat(exchange.headers).containsEntry("Authorization", "Bearer " + KEY);
                assertThat(exchange.body.has("ignore_eos")).isEqualTo(fixed);
                assertThat(exchange.body.has("messages")).isEqualTo(api.equals("chat"));
              });
    }
  }

  @Test
  void aRefusedKeyEndsTheTestAtWarmUpAndIsNotShown() throws Exception {
    try (var server = new ScriptedServer(exchange -> exchange.refuse(401, "bad key " + KEY))) {
      Cli.runWith(Map.of("MINE", KEY), arguments(server, "bench --api-key-env MINE"))
          .refused("HTTP 401: bad key [key]", "came from MINE");

      assertThat(server.seen()).hasSize(3);
    }
  }

  @Test
  void aKeyInTheAddressIsNotShownWhenTheServerRepeatsIt() throws Exception {
    try (var server =
        new ScriptedServer(exchange -> exchange.refuse(404, "no " + exchange.path + " here"))) {
      Cli.run("bench", "--model", "m", "--base-url", server.url() + "/v1?key=" + KEY)
          .refused("HTTP 404: no /v1/chat/completions here");
    }
  }

  @Test
  void aFieldThatAStrictServerRefusesIsDropped() throws Exception {
    try (var server =
        new ScriptedServer(
            exchange -> {
              if (exchange.body.has("ignore_eos")) {
                exchange.refuse(422, "Unexpected keys in the request: {'ignore_eos'}");
              } else {
                exchange.stream(0, 0, 1);
              }
            })) {
      JsonNode result = json(0, server, "bench --requests 2 --max-tokens 2");

      assertThat(values(result, "failed", "ignore_eos")).containsExactly("0", "false");
      assertThat(result.get("notices").toString()).contains("refuses ignore_eos");
      assertThat(values(json(1, server, "bench --requests 2 --ignore-eos"), "failed"))
          .containsExactly("2");
    }
  }

  @Test
  void aServerThatClosesAfterEachReplyLosesNoRequest() throws Exception {
    try (var server =
        new ScriptedServer(
            exchange -> {
              exchange.stream(0, 0, 1);
              exchange.hangUp();
            })) {
      assertThat(
              values(
                  json(0, server, "bench --requests 20 --concurrency 2 --max-tokens 2"), "failed"))
          .containsExactly("0");
      assertThat(server.seen()).hasSize(23);
    }
  }

  @Test
  void aSecondTestRepeatsNoPromptUnlessAsked() throws Exception {
    try (var server = ScriptedServer.quick()) {
      for (String flag : List.of("", "", " --repeat-prompts", " --repeat-prompts")) {
        run(server, "bench --requests 5 --max-tokens 1 --warm-up 0" + flag).succeeded();
      }

      List<String> prompts = server.seen().stream().map(Exchange::prompt).toList();
      assertThat(prompts.subList(0, 15))
          .map(prompt -> prompt.lines().toList().get(0))
          .doesNotHaveDuplicates();
      assertThat(prompts.subList(15, 20)).isEqualTo(prompts.subList(10, 15));
    }
  }

  @Test
  void theUsersPromptsAreNotSpentOnWarmingUp() throws Exception {
    Path file =
        Files.writeString(
            folder.resolve("p.jsonl"),
            "{\"prompt\": \"one\", \"max_tokens\": 7}\n{\"prompt\": \"two\"}\n");
    try (var server = ScriptedServer.quick()) {
      JsonNode result = json(0, server, "bench --requests 2 --max-tokens 2", "--prompt-file", file);

      assertThat(values(result, "output_tokens")).containsExactly("9");
      assertThat(server.seen())
          .map(Exchange::prompt)
          .endsWith("one", "two")
          .containsOnlyOnce("one");
    }
  }

  @Test
  void aConcurrencyPastTheLimitOnOpenFilesIsRefusedBeforeAnyRequest() throws Exception {
    Object[] limited = {
      "sh",
      "-c",
      "ulimit -n 900 && exec \"$@\"",
      "sh",
      Child.JAVA,
      "-XX:TieredStopAtLevel=1",
      "-cp",
      System.getProperty("java.class.path"),
      Main.class.getName()
    };
    try (var server = ScriptedServer.quick();
        Child bench =
            new Child(
                folder,
                Map.of(),
                Stream.of(limited, arguments(server, "bench --requests 900 --concurrency 900"))
                    .flatMap(Arrays::stream)
                    .toArray())) {
      assertThat(bench.finish()).as(bench.said()).isEqualTo(2);
      assertThat(bench.said()).contains("raise ulimit -n");
      assertThat(server.connections()).isZero();
    }
  }

  @Test
  void aServerThatIsNotThereIsOneLine() throws Exception {
    // Bound and not listening, so the port stays ours.
    try (Socket held = new Socket()) {
      held.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));

      Cli.run("bench", "--model", "m", "--base-url", "127.0.0.1:" + held.getLocalPort())
          .refused("cannot connect to http://127.0.0.1:");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "--concurrency 0|concurrency must be from 1 to 10,000",
        "--concurrency 4,4|same name",
        "--requests 999999999|requests must be from 1 to 200,000",
        "--rate NaN|the rate must be",
        "--warm-up -1|warm-up requests must be",
        "--arrivals even|goes with --rate",
        "--backend triton|not one of vllm",
        "--api embeddings|chat or completions",
        "--api-key-env UNSET|not set",
        "--prompt-set poems|not one of default",
        "--prompt-file no-such-file|no-such-file: no such file",
        "--sla ttft=500|a time with its unit",
        "--sla speed=1|an SLA has no 'speed'",
        "--search|needs a limit on time",
        "--sla ttft=1s --concurrency 8 --search-max 4|must be from 8",
        "--price-hour -1|a price must be",
        "--timeout 0|above 0",
        "--extra-body {\"stream\":false}|cannot set stream"
      })
  void badFlagsAreRefusedBeforeAnyRequest(String flags, String said) throws Exception {
    try (var server = ScriptedServer.quick()) {
      run(server, "bench " + flags).refused(said);

      assertThat(server.connections()).isZero();
    }
  }
}
