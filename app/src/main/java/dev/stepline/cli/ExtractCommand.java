package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.analysis.yardstick.SoloTable;
import dev.stepline.connectors.report.OperatorPage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Extraction;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "extract",
    description =
        "Make one table of a sweep's traces and of Nsight Compute CSVs, and store it as a yardstick.")
final class ExtractCommand extends Subcommand {
  private static final String PAGE = "operators.html";

  @Parameters(
      arity = "1..*",
      paramLabel = "INPUT",
      description = "A sweep's folder, a Chrome trace, a CSV of ncu --csv, or a folder of these.")
  private List<Path> inputs = new ArrayList<>();

  @Option(
      names = "--out",
      paramLabel = "OUT",
      description =
          "Also write the tables and a page of plots in this folder or s3://bucket/prefix.")
  private @Nullable String out;

  @Option(
      names = "--store",
      paramLabel = "YARDSTICK",
      description =
          "Add the GPU results to this folder or s3://bucket/prefix, and take calibrations from it.")
  private @Nullable String store;

  @Option(
      names = "--best",
      description = "Print only the fastest back end and MoE setting of each shape.")
  private boolean best;

  @Option(
      names = "--gpu",
      paramLabel = "NAME",
      description = "For files that do not name their GPU.")
  private @Nullable String gpu;

  @Option(
      names = "--case",
      paramLabel = "ID",
      description = "What a Nsight Compute CSV measured, such as gemm-torch-bf16-m16-n4096-k4096.")
  private @Nullable String caseId;

  @Option(names = "--json", description = "Print JSON, with every table.")
  private boolean json;

  @Option(names = "--csv", description = "Print CSV.")
  private boolean csv;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    if (json && csv) {
      throw new BadInputException("give one of --json and --csv");
    }
    Extraction extraction = new Extraction(s3.options(), new ProgressBars(main.err()));
    SoloTable table = extraction.extract(inputs, new Extraction.Options(gpu, caseId, store));
    ExtractExport export = new ExtractExport(table);
    String page = out == null ? null : extraction.write(out, files(export), PAGE);
    PrintStream words = json || csv ? main.err() : main.out();
    if (json) {
      export.json(main.out());
    } else if (csv) {
      export.csv(best, main.out());
    } else {
      new ExtractPrinter(table, main.out()).print(best);
    }
    main.out().flush();
    new ExtractPrinter(table, words).notices();
    if (page != null) {
      words.println("\nReport: " + page);
    }
  }

  private static Map<String, byte[]> files(ExtractExport export) {
    Map<String, byte[]> files = new LinkedHashMap<>();
    files.put("operators.csv", printed(to -> export.csv(false, to)));
    files.put("operators-best.csv", printed(to -> export.csv(true, to)));
    files.put("operators.json", printed(export::json));
    files.put(PAGE, OperatorPage.of(export::writeFields));
    return files;
  }

  private static byte[] printed(Consumer<PrintStream> print) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    print.accept(new PrintStream(bytes, true, UTF_8));
    return bytes.toByteArray();
  }
}
