package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.efficiency.Batch;
import dev.stepline.analysis.efficiency.ConfigFields;
import dev.stepline.analysis.efficiency.LayerPlan;
import dev.stepline.analysis.efficiency.ModelShapes;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.StepMark;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A pass's kernels as calls of operators, each with its shape and type or with why it has none. */
final class PassCalls {
  private static final String NO_OPERATOR = "no operator of a sweep does the same work";
  private static final Set<String> SWEPT =
      Set.of("rmsnorm", "rope", "attention", "activation", "moe");

  private final PassBreakdown pass;
  private final ServedPass served;
  private final List<List<LiveCall>> rows = new ArrayList<>();
  private final List<String> notices = new ArrayList<>();
  private final @Nullable DataType activations;
  private final boolean quantised;
  private @Nullable String whyNotPlaced;

  PassCalls(PassBreakdown pass, ServedPass served) {
    this.pass = pass;
    this.served = served;
    split();
    List<DataType> named =
        inLayers()
            .map(call -> call.main().op().name())
            .distinct()
            .map(name -> KernelTypes.named(name, Operation.RMS_NORM))
            .filter(type -> type == DataType.BF16 || type == DataType.FP16)
            .distinct()
            .toList();
    activations = named.size() == 1 ? named.get(0) : null;
    JsonNode config = served.config();
    quantised =
        inLayers().anyMatch(call -> call.group() == KernelGroup.QUANTIZATION)
            || (config != null && new ConfigFields(config).find("quantization_config").isObject());
    try {
      place();
    } catch (BadInputException e) {
      split();
      notices.clear();
      whyNotPlaced = "its shape is not recorded, and " + e.getMessage();
    }
    for (LiveCall call : calls()) {
      Shape recorded = recorded(call);
      if (recorded != null) {
        call.shape = recorded;
        call.source = ShapeSource.RECORDED;
      }
    }
  }

  private void split() {
    Map<Long, Long> streamEndsNs = new HashMap<>();
    rows.clear();
    pass.rows().forEach(row -> rows.add(LiveCall.of(row, streamEndsNs)));
  }

  private Stream<LiveCall> inLayers() {
    return rows.subList(1, rows.size() - 1).stream().flatMap(List::stream);
  }

  private static @Nullable Shape recorded(LiveCall call) {
    return RecordedShapes.of(call.main().op(), call.main().category());
  }

  /** Throws BadInputException with why the config cannot give shapes. */
  private void place() {
    JsonNode config = served.config();
    StepMark step = served.step();
    Batch batch = step == null ? null : Batch.of(step);
    if (config == null) {
      throw new BadInputException("there is no --config");
    }
    LayerPlan plan = new LayerPlan(new ConfigFields(config));
    if (plan.layers() != pass.pass().layers()) {
      throw new BadInputException("the config has another number of layers");
    } else if (step == null || batch == null) {
      throw new BadInputException("the pass is not the only one of a step whose tokens are known");
    } else if (step.getShape().getDecodeTokens() == null && !isOneGraph()) {
      // A request that is not new may be in the middle of its prompt. A whole graph only decodes.
      throw new BadInputException("the step gives its requests but not its tokens");
    }
    ModelShapes model = new ModelShapes(config, tensorParallel());
    Stream.ofNullable(model.assumption()).forEach(notices::add);
    PlacedShapes shapes = new PlacedShapes(model, plan, batch, paddedTokens(batch));
    for (int layer = 0; layer < plan.layers(); layer++) {
      shapes.placeLayer(layer, rows.get(layer + 1));
    }
    shapes.placeEnd(rows.get(rows.size() - 1));
    requireAgreement();
    if (step.getShape().getDecodeTokens() == null) {
      notices.add("The step gives only its requests, and each is taken to decode one token.");
    }
  }

  private boolean isOneGraph() {
    return inLayers().skip(1).allMatch(LiveCall::isInGraph);
  }

  private int tensorParallel() {
    Integer given = served.tensorParallel();
    if (given == null && inLayers().anyMatch(call -> call.group() == KernelGroup.COMMUNICATION)) {
      throw new BadInputException("the rank works with others; give --tensor-parallel");
    }
    return requireNonNullElse(given, 1);
  }

  private long paddedTokens(Batch batch) {
    long tokens = Math.round(batch.tokens());
    Long padded =
        inLayers().anyMatch(LiveCall::isInGraph) ? served.padded(tokens) : Long.valueOf(tokens);
    if (padded == null) {
      throw new BadInputException(
          "the size of the CUDA graph that ran "
              + Text.count(tokens, "token")
              + " is not known; give --graph-sizes");
    } else if (padded > tokens) {
      notices.add(
          "A CUDA graph pads the step's "
              + tokens
              + " tokens to "
              + padded
              + (served.graphSizes().isEmpty()
                  ? ", by vLLM's default sizes; give --graph-sizes for others."
                  : "."));
    }
    return padded;
  }

  /**
   * Where a product has both shapes, one that differs shows that no placed shape can be trusted.
   */
  private void requireAgreement() {
    for (LiveCall call : calls()) {
      Shape placed = call.shape;
      Shape recorded = call.isProduct() ? recorded(call) : null;
      if (placed != null
          && recorded != null
          && !agree(placed, recorded, "lm_head".equals(call.role))) {
        throw new BadInputException(
            "the config gives "
                + call.role
                + " "
                + placed.text()
                + " where the trace has "
                + recorded.text()
                + "; check --config and --tensor-parallel");
      }
    }
  }

  /** An engine may compute logits for more rows than it samples. */
  private static boolean agree(Shape placed, Shape recorded, boolean isHead) {
    return isHead
        ? placed.get(Dim.N) == recorded.get(Dim.N) && placed.get(Dim.K) == recorded.get(Dim.K)
        : placed.equals(recorded);
  }

  List<LiveCall> calls() {
    return rows.stream().flatMap(List::stream).toList();
  }

  List<String> notices() {
    return notices;
  }

  /** For a call with a shape. A silent name takes the type that the pass's other kernels name. */
  @Nullable DataType typeOf(LiveCall call) {
    Operation operation = requireNonNull(call.shape).operation();
    String kernel = call.main().op().name();
    DataType named = KernelTypes.named(kernel, operation);
    boolean hasWeights = KernelTypes.multiplies(operation) && !operation.isAttention();
    return named != null || KernelTypes.isUnswept(kernel, operation) || (hasWeights && quantised)
        ? named
        : activations;
  }

  /** Null when it has a time, a shape and a type. */
  @Nullable String whyUnknown(LiveCall call) {
    Shape shape = call.shape;
    if (!call.kernels.stream().allMatch(work -> work.op().timed())) {
      return "its time was not recorded";
    } else if (shape == null) {
      boolean swept = call.isProduct() || SWEPT.contains(call.main().category().key());
      return swept
          ? requireNonNullElse(call.whyNot, requireNonNullElse(whyNotPlaced, NO_OPERATOR))
          : NO_OPERATOR;
    } else if (KernelTypes.isUnswept(call.main().op().name(), shape.operation())) {
      return "it multiplies in a quantised type that no sweep has";
    }
    return typeOf(call) == null ? "its name does not tell its type" : null;
  }
}
