package dev.stepline.analysis.sweep;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.CaseResult.Status;
import dev.stepline.analysis.sweep.CaseResult.Timing;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Cases and results as JSON: in a sweep's folder, in its traces, and to and from the harness. */
public final class CaseJson {
  private static final int VERSION = 1;

  private CaseJson() {}

  public static void writeFields(JsonOut out, SweepCase sweepCase) {
    Shape shape = sweepCase.shape();
    CaseCost cost = sweepCase.cost();
    out.field("id", sweepCase.id())
        .field("operator", shape.operation())
        .field("backend", sweepCase.backend())
        .field("dtype", sweepCase.type());
    out.name("shape")
        .object(() -> shape.sizes().forEach((dim, size) -> out.field(dim.key(), size)));
    out.field("uneven", shape.uneven())
        .field("model", shape.model().isEmpty() ? null : shape.model());
    out.name("tuning")
        .object(() -> sweepCase.tuning().forEach((dim, size) -> out.field(dim.key(), size)));
    out.field("flops", cost == null ? null : whole(cost.flops()))
        .field("bytes", cost == null ? null : whole(cost.bytes()));
  }

  private static BigInteger whole(double count) {
    return new BigDecimal(count).toBigInteger();
  }

  public static void writeFields(JsonOut out, Timing timing) {
    out.field("iterations", timing.iterations())
        .field("warm_up", timing.warmUp())
        .field("flush_cache", timing.flushCache());
  }

  public static void writeFields(JsonOut out, CaseResult result) {
    out.field("version", VERSION);
    writeFields(out, result.sweepCase());
    writeFields(out, result.timing());
    out.field("status", result.status()).field("reason", result.reason()).name("machine");
    Machine machine = result.machine();
    if (machine == null) {
      out.value(null);
    } else {
      out.object(
          () ->
              out.field("device", machine.device())
                  .field("name", machine.name())
                  .name("versions")
                  .object(() -> machine.versions().forEach(out::field)));
    }
    out.field("error", result.error()).field("wall_ns", result.wallNs());
  }

  /** Throws BadInputException for anything else. */
  public static SweepCase readCase(JsonNode json) {
    Shape shape =
        new Shape(
            constant(Operation.class, json.path("operator").asText()),
            sizes(json.path("shape")),
            json.path("uneven").asBoolean(),
            json.path("model").asText(""));
    return new SweepCase(
        shape,
        constant(Backend.class, json.path("backend").asText()),
        constant(DataType.class, json.path("dtype").asText()),
        sizes(json.path("tuning")));
  }

  public static Timing readTiming(JsonNode json) {
    return new Timing(
        json.path("iterations").asInt(),
        json.path("warm_up").asInt(),
        json.path("flush_cache").asBoolean());
  }

  public static @Nullable Machine readMachine(JsonNode json) {
    if (!json.isObject()) {
      return null;
    }
    Map<String, String> versions = new TreeMap<>();
    json.path("versions").forEachEntry((name, version) -> versions.put(name, version.asText()));
    return new Machine(json.path("device").asText(), json.path("name").asText(), versions);
  }

  public static CaseResult readResult(JsonNode json) {
    if (json.path("version").asInt() != VERSION) {
      throw new BadInputException("it is not a case's result of version " + VERSION);
    }
    return readOutcome(json, readCase(json), readTiming(json));
  }

  /** The fields that the harness answers with. */
  public static CaseResult readOutcome(JsonNode json, SweepCase sweepCase, Timing timing) {
    return new CaseResult(
        sweepCase,
        constant(Status.class, json.path("status").asText()),
        json.path("reason").textValue(),
        timing,
        readMachine(json.path("machine")),
        json.path("error").isNumber() ? json.path("error").asDouble() : null,
        json.path("wall_ns").valueStream().map(JsonNode::asLong).toList());
  }

  private static Map<Dim, Long> sizes(JsonNode json) {
    Map<Dim, Long> sizes = new EnumMap<>(Dim.class);
    json.forEachEntry((name, size) -> sizes.put(constant(Dim.class, name), size.asLong(-1)));
    return sizes;
  }

  private static <T extends Enum<T>> T constant(Class<T> type, String name) {
    return Arrays.stream(type.getEnumConstants())
        .filter(each -> each.name().equalsIgnoreCase(name))
        .findFirst()
        .orElseThrow(
            () ->
                new BadInputException(
                    "'"
                        + Text.shorten(name, 40)
                        + "' is no "
                        + type.getSimpleName().toLowerCase(Locale.ROOT)));
  }
}
