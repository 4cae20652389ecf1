package dev.stepline.cli;

import dev.stepline.analysis.efficiency.Efficiency;
import dev.stepline.analysis.efficiency.GpuPeaks;
import dev.stepline.analysis.efficiency.Model;
import dev.stepline.analysis.efficiency.Roofline;
import dev.stepline.analysis.efficiency.Roofs;
import dev.stepline.analysis.efficiency.StepCost;
import dev.stepline.analysis.efficiency.StepEfficiency;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.schemas.JsonOut;
import org.jspecify.annotations.Nullable;

/** The fields that roofline and energy add to {@code steps --json}. */
final class EfficiencyJson implements StepsJson.Additions {
  private final Efficiency efficiency;

  EfficiencyJson(Efficiency efficiency) {
    this.efficiency = efficiency;
  }

  @Override
  public void toOverview(JsonOut json) {
    json.name("efficiency").object(() -> overview(json));
  }

  private void overview(JsonOut json) {
    Model model = efficiency.model();
    Roofs roofs = efficiency.roofs();
    GpuPeaks peaks = roofs == null ? null : roofs.peaks();
    json.field("model_type", model == null ? null : model.type())
        .field("parameters", model == null ? null : model.parameters())
        .field("active_parameters", model == null ? null : model.activeParameters())
        .field("gpu", efficiency.gpu())
        .field("gpus", efficiency.gpus())
        .field("peak_flops_per_second", peaks == null ? null : Math.round(peaks.flopsPerSecond()))
        .field("peak_bytes_per_second", peaks == null ? null : Math.round(peaks.bytesPerSecond()))
        .field("peak_flops_basis", roofs == null ? null : roofs.compute())
        .field("peak_bytes_basis", roofs == null ? null : roofs.bandwidth());
    json.name("kinds")
        .objects(
            efficiency.kinds(),
            kind -> {
              json.field("kind", kind.kind())
                  .field("steps", kind.steps())
                  .field("tokens", kind.tokens())
                  .field("flops_per_byte", kind.flopsPerByte());
              position(json, kind.position());
              json.field("roofline_share", kind.rooflineShare())
                  .field("accuracy", kind.accuracy())
                  .field("metered_tokens", kind.meteredTokens())
                  .field("energy_joules", kind.joules())
                  .field("joules_per_token", kind.joulesPerToken());
            });
  }

  @Override
  public void toStep(JsonOut json, int index) {
    StepEfficiency step = efficiency.at(index);
    Roofline roofline = step.roofline();
    json.field("tokens", step.tokens())
        .field("energy_joules", step.joules())
        .field("joules_per_token", step.joulesPerToken());
    if (roofline == null) {
      json.field("roofline", null);
    } else {
      json.name("roofline").object(() -> roofline(json, roofline));
    }
  }

  private static void roofline(JsonOut json, Roofline roofline) {
    StepCost cost = roofline.cost();
    Roofline.Position position = roofline.position();
    json.field("flops", Math.round(cost.flops()))
        .field("bytes", Math.round(cost.bytes()))
        .field("flops_per_byte", cost.flopsPerByte())
        .field("time_basis", roofline.byBusyTime() ? "gpu_busy" : "corrected_wall")
        .field("flops_per_second", Math.round(roofline.flopsPerSecond()))
        .field("bytes_per_second", Math.round(roofline.bytesPerSecond()));
    position(json, position);
    json.field("roofline_share", position == null ? null : position.share())
        .field("accuracy", cost.accuracy());
  }

  private static void position(JsonOut json, Roofline.@Nullable Position position) {
    json.field("bound", position == null ? null : position.bound())
        .field("compute_share", position == null ? null : position.computeShare())
        .field("bandwidth_share", position == null ? null : position.bandwidthShare());
  }
}
