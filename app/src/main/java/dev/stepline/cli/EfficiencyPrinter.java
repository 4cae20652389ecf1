package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.efficiency.Efficiency;
import dev.stepline.analysis.efficiency.KindEfficiency;
import dev.stepline.analysis.efficiency.Model;
import dev.stepline.analysis.efficiency.Roofline;
import dev.stepline.analysis.efficiency.Roofs;
import dev.stepline.analysis.efficiency.StepCost;
import dev.stepline.schemas.Text;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.MathContext;
import org.jspecify.annotations.Nullable;

/** Prints roofline position and energy: as cells of a step's row, and by kind of step. */
final class EfficiencyPrinter {
  private static final MathContext DIGITS = new MathContext(3);

  private EfficiencyPrinter() {}

  static void summary(Efficiency efficiency, PrintStream out) {
    if (efficiency.kinds().stream()
        .anyMatch(kind -> kind.flopsPerByte() != null || kind.joules() != null)) {
      TextTable table =
          new TextTable(
              "Kind of step",
              ">Steps",
              ">Tokens",
              ">FLOP/byte",
              "Bound",
              ">Of peak FLOP/s",
              ">Of peak bytes/s",
              ">Metered tokens",
              ">Joules",
              ">J/token");
      for (KindEfficiency kind : efficiency.kinds()) {
        Roofline.Position position = kind.position();
        table.add(
            kind.kind(),
            kind.steps(),
            kind.tokens(),
            figure(kind.flopsPerByte()),
            position == null ? null : position.bound(),
            position == null ? null : share(position.computeShare(), kind.accuracy()),
            position == null ? null : share(position.bandwidthShare(), kind.accuracy()),
            kind.joules() == null ? null : kind.meteredTokens(),
            figure(kind.joules()),
            figure(kind.joulesPerToken()));
      }
      table.print(out);
    }
    Model model = efficiency.model();
    if (model != null) {
      out.println(Text.shorten(describe(model, efficiency), 400));
    }
  }

  private static String describe(Model model, Efficiency efficiency) {
    Integer gpus = efficiency.gpus();
    Roofs roofs = efficiency.roofs();
    return "Model "
        + model.type()
        + ": "
        + figure(model.parameters() / 1e9)
        + " billion parameters, "
        + figure(model.activeParameters() / 1e9)
        + " active"
        + (gpus == null ? "" : ", on " + gpus + " x " + requireNonNullElse(efficiency.gpu(), "GPU"))
        + (roofs == null ? "" : " (" + roofs.text() + ")")
        + ".";
  }

  static @Nullable String intensity(@Nullable Roofline roofline) {
    return roofline == null ? null : figure(roofline.cost().flopsPerByte());
  }

  /** Such as {@code 61.0% memory}. */
  static @Nullable String position(@Nullable Roofline roofline) {
    Roofline.Position position = roofline == null ? null : roofline.position();
    return roofline == null || position == null
        ? null
        : share(
                requireNonNullElse(position.share(), position.bandwidthShare()),
                roofline.cost().accuracy())
            + " "
            + requireNonNullElse(position.bound(), "of bytes/s")
            + (roofline.byBusyTime() ? ", while busy" : "");
  }

  static @Nullable String figure(@Nullable Double value) {
    return value == null
        ? null
        : value >= 100
            ? Text.number(Math.round(value))
            : BigDecimal.valueOf(value).round(DIGITS).toPlainString();
  }

  private static @Nullable String share(
      @Nullable Double share, StepCost.@Nullable Accuracy accuracy) {
    if (share == null) {
      return null;
    }
    return (accuracy == StepCost.Accuracy.ESTIMATE
            ? "~"
            : accuracy == StepCost.Accuracy.LOWER_BOUND ? ">=" : "")
        + Text.percent(share);
  }
}
