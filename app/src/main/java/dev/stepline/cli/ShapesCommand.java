package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.efficiency.ModelShapes;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Template;
import dev.stepline.schemas.JsonOut;
import dev.stepline.workflow.Sweeps;
import java.io.PrintStream;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "shapes",
    description = "Print the operators that one GPU runs for a model, split and fused as in vLLM.")
final class ShapesCommand extends Subcommand {
  @Parameters(paramLabel = "CONFIG", description = "The model's config.json, or its folder.")
  private @Nullable Path config;

  @Option(
      names = {"--tensor-parallel", "--tensor-parallel-size", "--tp"},
      paramLabel = "N",
      description = "The GPUs that the model is split over. Default: 1.")
  private int tensorParallel = 1;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  void run(Main main) {
    ModelShapes shapes = Sweeps.shapes(requireNonNull(config), tensorParallel);
    if (json) {
      try (JsonOut out = JsonOut.indented(main.out())) {
        out.object(() -> writeFields(out, shapes));
      }
    } else {
      print(shapes, main.out());
    }
    main.out().flush();
    shapes.notices().forEach(main::note);
  }

  private static void writeFields(JsonOut out, ModelShapes shapes) {
    out.field("model_type", shapes.type()).field("tensor_parallel", shapes.tensorParallel());
    out.name("gemm")
        .objects(
            shapes.gemms(),
            gemm ->
                out.field("name", gemm.name())
                    .field("n", gemm.n())
                    .field("k", gemm.k())
                    .field("kind", gemm.kind())
                    .field("layers", gemm.layers())
                    .field("matrices", gemm.matrices()));
    for (Operation operation :
        shapes.others().stream().map(Template::operation).distinct().toList()) {
      out.name(operation.key())
          .objects(
              shapes.others().stream().filter(each -> each.operation() == operation).toList(),
              each -> each.sizes().forEach((dim, size) -> out.field(dim.key(), size)));
    }
    out.field("notices", shapes.notices());
  }

  private static void print(ModelShapes shapes, PrintStream out) {
    int gpus = shapes.tensorParallel();
    out.println(shapes.type() + (gpus == 1 ? " on one GPU" : " on each of " + gpus + " GPUs"));
    TextTable gemms = new TextTable("GEMM", ">N", ">K", ">layers", ">matrices");
    for (ModelShapes.Gemm gemm : shapes.gemms()) {
      gemms.add(
          gemm.name(),
          gemm.n(),
          gemm.k(),
          gemm.layers(),
          gemm.matrices() > 1 ? gemm.matrices() : "");
    }
    gemms.print(out);
    TextTable others = new TextTable("operator", "sizes");
    shapes.others().forEach(each -> others.add(each.operation().key(), each.text()));
    others.print(out);
  }
}
