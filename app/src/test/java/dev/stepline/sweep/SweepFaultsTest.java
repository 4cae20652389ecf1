package dev.stepline.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.cli.Main;
import dev.stepline.testing.Background;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.workflow.SweepFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The real protocol and driver, over a runner that fails as a case's M tells it to. */
@Timeout(300)
class SweepFaultsTest {
  private static final String PYTHON =
      """
      #!/bin/sh
      exec "%s" "$0.py" "$@"
      """;
  private static final String FAULTY =
      """
      import os, pathlib, sys, time, types
      here = pathlib.Path(__file__).parent

      class Runner:
          def __init__(self, device):
              print("a library that talks")
              assert os.get_exec_path()[0] == os.path.dirname(sys.executable), "ninja is not found"

          def machine(self, libraries):
              return {"device": "cuda", "name": (here / "gpu").read_text(), "versions": {}}

          def run(self, request):
              m = request["shape"].get("m", 1)
              with open(here / "calls", "a") as calls:
                  print(m, os.getpid(), file=calls)
              pathlib.Path(request["trace"]).write_text("{}")
              status = "measured"
              if not (here / "mended").exists():
                  if m == 2:
                      os.kill(os.getpid(), 9)
                  if m == 3:
                      time.sleep(600)
                  status = {4: "missing_library", 5: "failed", 6: "wrong"}.get(m, status)
              reason = None if status == "measured" else f"reason {m}"
              return {"status": status, "reason": reason, "spent": m == 5, "machine": self.machine([])}

      sys.modules["stepline_operators.runner"] = types.SimpleNamespace(Runner=Runner, open_device=str)
      print("no line break", end="", flush=True)
      code, sys.argv = sys.argv[2], ["-c", *sys.argv[3:]]
      exec(code)
      """;

  @TempDir Path folder;

  @BeforeEach
  void installTheFaultyRunner() throws Exception {
    Files.writeString(folder.resolve("python"), PYTHON.formatted(Needs.python()))
        .toFile()
        .setExecutable(true);
    Files.writeString(folder.resolve("python.py"), FAULTY);
    Files.writeString(folder.resolve("gpu"), "Made-up GPU");
    Files.writeString(folder.resolve("nk.csv"), "N,K\n8,8\n");
  }

  private Object[] arguments(Object... flags) {
    Stream<Object> usual =
        Stream.of(
            "operators",
            "run",
            "--python",
            folder.resolve("python"),
            "--nk-file",
            folder.resolve("nk.csv"),
            "--backend",
            "vllm",
            "--out",
            folder.resolve("out"));
    return Stream.concat(usual, Arrays.stream(flags)).toArray();
  }

  /** One column of the calls since the last look: 0 for M, 1 for the process. */
  private List<Long> calls(int column) throws IOException {
    List<String> lines = Files.readAllLines(folder.resolve("calls"));
    Files.writeString(folder.resolve("calls"), "");
    return lines.stream().map(line -> Long.valueOf(line.split(" ", -1)[column])).toList();
  }

  @Test
  void eachFaultCostsOneCaseAndTheNextSweepTriesOnlyThoseAgain() throws Exception {
    Cli first = Cli.run(arguments("--tokens", "1,2,3,4,5,6,7", "--timeout", "3s"));
    assertThat(first.status()).as("a wrong result fails the gate").isEqualTo(1);
    assertThat(first.out())
        .contains("2 of 7 cases measured on Made-up GPU", "SIGKILL", "no answer in", "reason 4");
    SweepFolder swept = new SweepFolder(folder.resolve("out"));
    assertThat(swept.results())
        .map(each -> each.status().name())
        .containsExactly(
            "MEASURED", "CRASHED", "TIMED_OUT", "MISSING_LIBRARY", "FAILED", "WRONG", "MEASURED");
    assertThat(swept.results())
        .allMatch(
            each ->
                Files.exists(swept.trace(each.sweepCase()))
                    == (each.status() == CaseResult.Status.MEASURED));
    assertThat(Set.copyOf(calls(1))).hasSize(4).allMatch(pid -> ProcessHandle.of(pid).isEmpty());

    Files.createFile(folder.resolve("mended"));
    assertThat(
            Cli.run(arguments("--tokens", "1,2,3,4,5,6,7,8", "--json")).json().get("kept").asInt())
        .isEqualTo(2);
    assertThat(calls(0)).containsExactly(8L, 2L, 3L, 4L, 5L, 6L);
  }

  @Test
  void aCaseIsMeasuredAgainWithAnotherTimingOrNoTraceButNeverOnAnotherGpu() throws Exception {
    Cli.run(arguments("--tokens", "1,7")).succeeded();
    Files.delete(folder.resolve("out/traces/gemm-vllm-bf16-m7-n8-k8.trace.json"));
    Cli.run(arguments("--tokens", "1,7")).succeeded();
    Cli.run(arguments("--tokens", "1", "--no-flush")).succeeded();
    Cli.run(arguments("--tokens", "7", "--force")).succeeded();
    assertThat(calls(0)).containsExactly(1L, 7L, 7L, 1L, 7L);

    Files.writeString(folder.resolve("gpu"), "Another GPU");
    Cli.run(arguments("--tokens", "1")).refused("Made-up GPU", "Another GPU");
  }

  @Test
  void eachSizeOfAServerHasAProcessToItself() throws Exception {
    Path config =
        Files.writeString(
            folder.resolve("config.json"),
            "{\"model_type\":\"llama\",\"hidden_size\":8,\"intermediate_size\":8,\"num_attention_heads\":1,\"num_hidden_layers\":1,\"vocab_size\":8}");
    Cli.run(
            arguments(
                "--config",
                config,
                "--operator",
                "batch-prefill,batch-decode",
                "--batch",
                "1,2",
                "--length",
                8))
        .succeeded();
    List<Long> processes = calls(1);
    assertThat(processes)
        .containsExactly(processes.get(0), processes.get(0), processes.get(3), processes.get(3));
    assertThat(processes.get(0)).isNotEqualTo(processes.get(3));
  }

  @Test
  void aKilledSweepHeldItsFolderTakesItsHarnessAlongAndResumes() throws Exception {
    Files.createFile(folder.resolve("calls"));
    try (Child sweep =
        Child.java(
            folder,
            Map.of(),
            List.of("-Djava.io.tmpdir=" + folder, "-cp", System.getProperty("java.class.path")),
            Main.class,
            arguments("--tokens", "1,3"))) {
      Background.until(
          () -> !sweep.isAlive() || Files.readAllLines(folder.resolve("calls")).size() == 2);
      Cli.run(arguments("--tokens", "1")).refused("another sweep");
    }
    Path command = Path.of("/proc", String.valueOf(calls(1).get(0)), "exe");
    Background.until(() -> !Files.exists(command));
    Files.createFile(folder.resolve("mended"));
    Cli.run(arguments("--tokens", "1,3")).succeeded();
    assertThat(calls(0)).containsExactly(3L);
  }

  @Test
  void withNoPythonOrNoPyTorchNothingIsLeft() throws Exception {
    Files.writeString(
        folder.resolve("python.py"),
        FAULTY.replace("sys.modules[", "sys.modules['torch'] = None; {}["));
    Cli.run(arguments()).refused("torch", "--python");
    Files.writeString(folder.resolve("python.py"), "raise SystemExit('it is broken')");
    Cli.run(arguments()).refused("status 1", "it is broken");
    Files.delete(folder.resolve("python"));
    Cli.run(arguments()).refused("cannot be run");
    assertThat(folder.resolve("out")).doesNotExist();
  }
}
