package dev.stepline.analysis.sweep;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.OperatorRow;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The matrix products of a trace that has its operators' input shapes. */
public final class RecordedProducts {
  private static final Set<String> NAMES = Set.of("aten::mm", "aten::addmm", "aten::_scaled_mm");
  private static final String SIZE = "([1-9]\\d{0,7})";

  /** [m,k] and [k,n]. In addmm they come after the bias, which may have two sizes too. */
  private static final String MATRICES = "\\[" + SIZE + "," + SIZE + "\\],\\[\\2," + SIZE + "\\].*";

  private static final Pattern PLAIN = Pattern.compile("\\[" + MATRICES);
  private static final Pattern WITH_BIAS = Pattern.compile("\\[\\[[\\d,]*\\]," + MATRICES);

  private RecordedProducts() {}

  /** Those with the most GPU time first. */
  public static List<Shape> of(List<OperatorRow> rows) {
    List<OperatorRow> products =
        rows.stream()
            .filter(row -> NAMES.contains(row.getName()))
            .sorted(Comparator.comparing(row -> -requireNonNullElse(row.getGpuNs(), 0L)))
            .toList();
    Set<Shape> shapes = new LinkedHashSet<>();
    for (OperatorRow row : products) {
      Matcher sizes =
          (row.getName().equals("aten::addmm") ? WITH_BIAS : PLAIN)
              .matcher(requireNonNullElse(row.getInputDims(), ""));
      if (sizes.matches()) {
        shapes.add(
            Shape.of(
                Operation.GEMM,
                Long.parseLong(sizes.group(1)),
                Long.parseLong(sizes.group(3)),
                Long.parseLong(sizes.group(2))));
      }
    }
    return List.copyOf(shapes);
  }
}
