package dev.stepline.cli;

import dev.stepline.analysis.efficiency.Efficiency;
import dev.stepline.analysis.efficiency.StepEfficiency;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.connectors.simulation.Simulation;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Prints one row a step and rank. Of a long run it prints the profiled steps, or the first ones.
 */
final class StepTablePrinter {
  private static final int MOST_ROWS = 200;

  private StepTablePrinter() {}

  static void print(
      RunResult result,
      Efficiency efficiency,
      @Nullable Simulation simulation,
      boolean all,
      PrintStream out) {
    List<StepTimeline> steps = result.steps();
    if (steps.isEmpty()) {
      return;
    }
    boolean shortened = !all && steps.size() > MOST_ROWS;
    boolean profiledOnly =
        shortened && steps.stream().anyMatch(step -> step.getMark().getProfiled());
    List<Integer> listed =
        IntStream.range(0, steps.size())
            .boxed()
            .filter(index -> !profiledOnly || steps.get(index).getMark().getProfiled())
            .limit(all ? Long.MAX_VALUE : MOST_ROWS)
            .toList();
    table(result, efficiency, simulation, listed).print(out);
    if (shortened) {
      out.println(
          "Listed "
              + Text.number(listed.size())
              + (profiledOnly ? " profiled" : "")
              + " of "
              + Text.count(steps.size(), "row")
              + "; --all or --json lists every one.");
    }
  }

  private static TextTable table(
      RunResult result,
      Efficiency efficiency,
      @Nullable Simulation simulation,
      List<Integer> listed) {
    TextTable table =
        new TextTable(
            "Stage",
            ">Rank",
            ">Step",
            "Shape",
            ">Kernels",
            ">Busy ms",
            ">Measured ms",
            ">Corrected ms",
            ">90% interval",
            ">Covered kernels",
            ">Covered ms",
            ">Simulated ms",
            ">FLOP/byte",
            "Of roofline",
            ">J/token",
            "Mode",
            "Remarks");
    Map<Integer, RankStage> places = Stages.byRank(result.run());
    for (int index : listed) {
      StepTimeline step = result.steps().get(index);
      Simulation.Coverage covered = simulation == null ? null : simulation.of(step);
      StepEfficiency figures = efficiency.at(index);
      Correction correction = step.getCorrection();
      boolean corrected = correction.getMode() != CorrectionMode.NONE;
      String shape = Shapes.describe(step.getMark().getShape());
      String mode =
          correction.getMode().name().toLowerCase(Locale.ROOT)
              + (corrected ? " n=" + correction.getSamples() : "");
      RankStage place = places.get(step.getRank());
      table.add(
          place == null ? null : place.getStage(),
          step.getRank(),
          String.valueOf(step.getMark().getStep()),
          shape.isEmpty() ? step.getMark().getRange() : shape,
          StepFigures.ofWork(step, StepWork::getKernels),
          TextTable.ms(StepFigures.ofWork(step, StepWork::getBusyNs)),
          TextTable.ms(step.getWallNs()),
          corrected ? TextTable.ms(correction.getCorrectedWallNs()) : null,
          corrected
              ? TextTable.ms(correction.getLowNs()) + " to " + TextTable.ms(correction.getHighNs())
              : null,
          SimulationPrinter.covered(covered),
          covered == null ? null : TextTable.ms(covered.coveredNs()),
          covered == null ? null : TextTable.ms(covered.simulatedNs()),
          EfficiencyPrinter.intensity(figures.roofline()),
          EfficiencyPrinter.position(figures.roofline()),
          EfficiencyPrinter.figure(figures.joulesPerToken()),
          step.getMark().getProfiled() ? mode : "unprofiled",
          StepFigures.remarks(step, result.run()));
    }
    return table;
  }
}
