package dev.stepline.cli;

import dev.stepline.analysis.sweep.Backend;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.MoeSearch;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.sweep.SweepPlan;
import dev.stepline.analysis.yardstick.SoloRow;
import dev.stepline.analysis.yardstick.SoloTable;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Extraction;
import dev.stepline.workflow.SweepOptions;
import dev.stepline.workflow.Sweeps;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "run",
    abbreviateSynopsis = true,
    description =
        "Time each operator alone at each shape, and leave a Chrome trace of each. The same command resumes.")
final class SweepCommand extends Subcommand {
  @Option(
      names = {"--out", "--dir_path"},
      paramLabel = "DIR",
      description = "The sweep's folder. Default: operators.")
  private Path out = Path.of("operators");

  @Mixin private SweepSourceFlags sources = new SweepSourceFlags();

  @Option(
      names = "--operator",
      paramLabel = "NAME",
      split = ",",
      converter = Choices.Operations.class,
      description = {
        "By default those that have shapes, of gemm, lm-head, rms-norm, fused-add-rms-norm, rope, silu-and-mul, sampling, prefill-attention, decode-attention, mla-decode and moe.",
        "On request: sharded-gemm, moe-w13, moe-w2, moe-gemm, batch-prefill, batch-decode."
      })
  private List<Operation> operations = new ArrayList<>();

  @Option(
      names = "--backend",
      paramLabel = "NAME",
      split = ",",
      converter = Choices.Backends.class,
      description =
          "torch, vllm, flashinfer, flash-attn, triton or sglang. Default: all on a GPU, torch on a CPU.")
  private List<Backend> backends = new ArrayList<>();

  @Option(
      names = {"--dtype", "--params_dtype"},
      paramLabel = "TYPE",
      split = ",",
      converter = Choices.DataTypes.class,
      description =
          "bf16, fp16, fp32, fp8, or fp8-fp16 for FP8 with an output in FP16. Default: bf16.")
  private List<DataType> types = new ArrayList<>();

  @Option(
      names = {"--iterations", "--num_iterations"},
      paramLabel = "N",
      description = "Default: 10.")
  private int iterations = SweepOptions.DEFAULTS.timing().iterations();

  @Mixin private HarnessFlags harness = new HarnessFlags();

  @Option(
      names = "--uneven",
      description = "Add cases with requests of varied length, and with skewed routing.")
  private boolean uneven;

  @Option(
      names = "--gpus",
      paramLabel = "N",
      split = ",",
      description = "Add each GEMM sharded over this many GPUs.")
  private List<Long> gpus = new ArrayList<>();

  @Option(
      names = "--search",
      description = "Try many tunings of the Triton MoE kernel. The flags below fix some.")
  private boolean search;

  @Mixin private TuningFlags tuning = new TuningFlags();

  @Option(
      names = "--smem",
      paramLabel = "KB",
      description = "Leave out tunings that need more shared memory. Default: 227.")
  private long sharedMemoryKb = MoeSearch.MOST_SHARED_MEMORY_KB;

  @Option(names = "--force", description = "Measure again the cases that the folder has.")
  private boolean force;

  @Option(
      names = "--dry-run",
      description = "List the cases with their FLOPs and bytes. It needs no Python.")
  private boolean dryRun;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    SweepOptions options = harness.options(iterations, force);
    Sweeps sweeps = new Sweeps(s3.options(), new ProgressBars(main.err()));
    Sweeps.Planned planned = sweeps.plan(sources.sources(), plan(options));
    planned.notices().forEach(main::note);
    SweepPrinter printer = new SweepPrinter(main.out(), json);
    if (dryRun) {
      printer.plan(planned.cases());
      return;
    }

    Sweeps.Result result = sweeps.run(planned, out, options);
    if (!json
        && result.results().stream()
            .anyMatch(each -> each.status() == CaseResult.Status.MEASURED)) {
      try {
        printTimes(main, result);
      } catch (BadInputException e) {
        main.note("No table of times: " + e.getMessage());
      }
    }
    printer.results(result, out);
    main.gate(
        result.results().stream().noneMatch(each -> each.status() == CaseResult.Status.WRONG));
  }

  /** The best back end of each shape. The folder may hold other sweeps' cases too. */
  private void printTimes(Main main, Sweeps.Result sweep) {
    Set<SweepCase> own =
        sweep.results().stream().map(CaseResult::sweepCase).collect(Collectors.toSet());
    SoloTable all =
        new Extraction(s3.options(), new ProgressBars(main.err()))
            .extract(List.of(out), Extraction.Options.DEFAULTS);
    List<SoloRow> rows =
        all.rows().stream().filter(row -> own.contains(row.result().sweepCase())).toList();
    new ExtractPrinter(new SoloTable(rows, List.of(), List.of()), main.out()).print(true);
    all.notices().forEach(main::note);
  }

  private SweepPlan plan(SweepOptions options) {
    Set<Backend> usual = options.onCpu() ? EnumSet.of(Backend.TORCH) : EnumSet.allOf(Backend.class);
    return new SweepPlan(
        Set.copyOf(operations),
        backends.isEmpty() ? usual : Set.copyOf(backends),
        types.isEmpty() ? List.of(DataType.BF16) : types.stream().distinct().toList(),
        uneven,
        gpus,
        new MoeSearch(tuning.given(), search, sharedMemoryKb));
  }
}
