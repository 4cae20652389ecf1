package dev.stepline.producers.operators;

import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Numbers for operators' names, shapes and frames. When it is full it gives a stand-in, so a trace
 * whose steps can be read is never refused for the sake of its tables.
 */
final class Labels {
  static final long NONE = -1;

  private static final long MOST_CHARS = 40_000_000;

  /** What each entry costs the heap, in characters. */
  private static final int ENTRY_CHARS = 100;

  private static final int MOST_NAME_CHARS = 1000;
  private static final int MOST_FRAME_CHARS = 200;
  private static final int NO_ROOM = 0;

  /** It differs from one tensor to the next, and would split a call site into many rows. */
  private static final String ADDRESS = " at 0x";

  private final Map<String, Integer> ids = new HashMap<>();
  private final List<String> labels = new ArrayList<>(List.of("(too many names)"));
  private long chars;

  long ofName(String name) {
    // As torch.profiler's tables do, so that the steps are one row.
    String stem = name.startsWith("ProfilerStep#") ? "ProfilerStep*" : name;
    return idOf(
        stem.length() > MOST_NAME_CHARS ? Text.shorten(stem, MOST_NAME_CHARS) : stem, MOST_CHARS);
  }

  /** Shapes and frames give way long before names would. */
  long ofInputDims(@Nullable String inputDims) {
    return inputDims == null ? NONE : idOf(inputDims, MOST_CHARS / 2);
  }

  long ofFrame(String frame) {
    int address = frame.endsWith(">") ? frame.lastIndexOf(ADDRESS) : -1;
    String site = address < 0 ? frame : frame.substring(0, address) + ">";
    if (site.length() > MOST_FRAME_CHARS) {
      // The file and the function are at the end.
      site =
          "..." + site.substring(site.offsetByCodePoints(site.length() - MOST_FRAME_CHARS + 2, 1));
    }
    return idOf(site, MOST_CHARS / 2);
  }

  String text(long id) {
    return labels.get((int) id);
  }

  private long idOf(String label, long roomChars) {
    Integer id = ids.get(label);
    if (id != null) {
      return id;
    } else if (chars > roomChars) {
      return NO_ROOM;
    }
    chars += label.length() + ENTRY_CHARS;
    ids.put(label, labels.size());
    labels.add(label);
    return labels.size() - 1L;
  }
}
