package dev.stepline.cli;

import dev.stepline.analysis.sweep.Backend;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.MoeSearch;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.SweepOptions;
import dev.stepline.workflow.Sweeps;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "launch",
    abbreviateSynopsis = true,
    description = {
      "Launch the Triton MoE kernel on an M x K by K x N product, for Nsight Compute to profile:",
      "  ncu --target-processes all --profile-from-start off --nvtx --csv --page raw \\",
      "      --log-file moe.csv stepline operators launch --m 1024 --n 4096 --k 1024"
    })
final class LaunchCommand extends Subcommand {
  @Option(
      names = {"--m", "--M"},
      required = true,
      paramLabel = "N",
      description = "Rows.")
  private long rows;

  @Option(
      names = {"--n", "--N"},
      required = true,
      paramLabel = "N",
      description = "The output's width.")
  private long outputs;

  @Option(
      names = {"--k", "--K"},
      required = true,
      paramLabel = "N",
      description = "The input's width.")
  private long inputs;

  @Mixin private TuningFlags tuning = new TuningFlags();

  @Option(
      names = "--dtype",
      paramLabel = "TYPE",
      converter = Choices.DataTypes.class,
      description = "bf16, fp16, fp32, fp8 or fp8-fp16. Default: bf16.")
  private DataType type = DataType.BF16;

  @Option(names = "--iterations", paramLabel = "N", description = "Default: 1.")
  private int iterations = 1;

  @Mixin private HarnessFlags harness = new HarnessFlags();

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  void run(Main main) {
    SweepOptions options = harness.options(iterations, true);
    Shape shape = Shape.of(Operation.MOE_GEMM, rows, outputs, inputs);
    List<Map<Dim, Long>> tunings =
        new MoeSearch(tuning.given(), false, Long.MAX_VALUE).tunings(shape, type);
    if (tunings.size() > 1) {
      throw new BadInputException(
          "a launch takes one value for each setting; operators run tries several");
    }
    CaseResult result =
        Sweeps.launch(
            options.onCpu()
                ? new SweepCase(shape, Backend.TORCH, type, Map.of())
                : new SweepCase(shape, Backend.TRITON, type, tunings.get(0)),
            options);
    new SweepPrinter(main.out(), json).launch(result);
    main.gate(result.status() == CaseResult.Status.MEASURED);
  }
}
