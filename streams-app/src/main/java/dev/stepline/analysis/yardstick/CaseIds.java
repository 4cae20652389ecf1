package dev.stepline.analysis.yardstick;

import dev.stepline.analysis.sweep.Backend;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a case back from its id, which is all that an NVTX range or a flag can carry. */
public final class CaseIds {
  private static final Pattern SIZE = Pattern.compile("([a-z_]+)(\\d{1,9})");

  private CaseIds() {}

  /** Throws BadInputException for text that is not a case's id. */
  public static SweepCase parse(String id) {
    try {
      List<String> words = List.of(id.toUpperCase(Locale.ROOT).split("-", -1));
      Operation operation = Operation.valueOf(words.get(0));
      Map<Dim, Long> sizes = new EnumMap<>(Dim.class);
      Map<Dim, Long> tuning = new EnumMap<>(Dim.class);
      for (String word : words.subList(3, words.size())) {
        Matcher size = SIZE.matcher(word.toLowerCase(Locale.ROOT));
        if (size.matches()) {
          Dim dim = Dim.valueOf(size.group(1).toUpperCase(Locale.ROOT));
          (Dim.TUNING.contains(dim) ? tuning : sizes).put(dim, Long.valueOf(size.group(2)));
        } else if (!word.equals("UNEVEN")) {
          throw new IllegalArgumentException(word);
        }
      }
      if (operation.dims().contains(Dim.WINDOW)) {
        sizes.putIfAbsent(Dim.WINDOW, 0L);
        sizes.putIfAbsent(Dim.V_DIM, sizes.getOrDefault(Dim.HEAD_DIM, 1L));
      }
      return new SweepCase(
          new Shape(operation, sizes, words.contains("UNEVEN"), ""),
          Backend.valueOf(words.get(1)),
          DataType.valueOf(words.get(2)),
          tuning);
    } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
      throw new BadInputException(
          "'" + Text.shorten(id, 80) + "' is not a case such as gemm-torch-bf16-m16-n4096-k4096",
          e);
    }
  }
}
