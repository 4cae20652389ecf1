package dev.stepline.cli;

import dev.stepline.workflow.LoadPlan;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "analyze",
    description =
        "Run a scenario's phases on an OpenAI-compatible server, judge its SLA, and diagnose it.")
final class AnalyzeCommand extends Subcommand {

  @Option(
      names = "--scenario",
      required = true,
      paramLabel = "NAME",
      description = "chatbot, rag, batch, code, or a YAML file.")
  private String scenario = "";

  @Option(
      names = "--phase",
      paramLabel = "NAME",
      description = "Run only this phase. A search starts from it, or else from the first.")
  private @Nullable String phase;

  @Mixin private ServerFlags server = new ServerFlags();
  @Mixin private LoadFlags flags = new LoadFlags();

  @Override
  void run(Main main) {
    LoadPlan plan = LoadPlan.ofScenario(scenario);
    flags.runAndPrint(main, server, phase == null ? plan : plan.only(phase), true);
  }
}
