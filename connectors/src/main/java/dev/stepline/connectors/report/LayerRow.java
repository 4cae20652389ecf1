package dev.stepline.connectors.report;

import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The layers of one rank's step, each summed over the step's passes.
 *
 * @param kind an index into {@link StepColumns#KINDS}
 * @param layout the kind of each layer
 * @param kernelNs a {@link LongColumn} with a value for each layer, as is {@code wallNs}
 */
public record LayerRow(
    long step,
    int rank,
    int kind,
    @Nullable Long endNs,
    int passes,
    List<String> layout,
    ByteBuffer kernelNs,
    ByteBuffer wallNs) {

  static LayerRow of(StepTimeline step, StepLayers layers, List<String> layout) {
    return new LayerRow(
        step.getMark().getStep(),
        step.getRank(),
        StepColumns.KINDS.indexOf(Shapes.kind(step.getMark().getShape())),
        step.getEndNs(),
        layers.getLayers().size() / layers.getCount(),
        layout,
        summed(layers, LayerTime::getKernelNs),
        summed(layers, LayerTime::getWallNs));
  }

  private static ByteBuffer summed(StepLayers layers, ToLongFunction<LayerTime> time) {
    long[] sumsNs = new long[layers.getCount()];
    layers.getLayers().forEach(layer -> sumsNs[layer.getIndex()] += time.applyAsLong(layer));
    var column = new LongColumn.Writer();
    Arrays.stream(sumsNs).forEach(column::add);
    return column.toBytes();
  }

  /** Where it lies on the chart: at its end, or with no clock at its number. */
  public long position(boolean byTime) {
    return byTime && endNs != null ? endNs : step;
  }

  /** The fields {@code steps} and {@code layouts}. */
  public static void writeFields(JsonOut json, List<LayerRow> rows) {
    Map<List<String>, Integer> layouts = new LinkedHashMap<>();
    json.name("steps")
        .objects(
            rows,
            row ->
                json.field("step", row.step)
                    .field("rank", row.rank)
                    .field("kind", StepColumns.KINDS.get(row.kind))
                    .field("end_ns", row.endNs)
                    .field("passes", row.passes)
                    .field("layout", layouts.computeIfAbsent(row.layout, fresh -> layouts.size()))
                    .field("kernel_ns", row.valuesOf(row.kernelNs))
                    .field("wall_ns", row.valuesOf(row.wallNs)));
    json.field("layouts", layouts.keySet());
  }

  private List<Long> valuesOf(ByteBuffer column) {
    return LongStream.generate(new LongColumn.Reader(column)::next)
        .limit(layout.size())
        .boxed()
        .toList();
  }
}
