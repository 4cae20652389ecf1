package dev.stepline.producers.trace;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Numbers for the distinct names in a trace, so that its rows can be plain longs. */
final class Names {
  static final long NONE = -1;

  /** What each entry costs the heap, in characters. */
  private static final int ENTRY_CHARS = 100;

  private final FileContents contents;
  private final Map<String, Integer> ids = new HashMap<>();
  private final List<String> names = new ArrayList<>();
  private long chars;

  Names(FileContents contents) {
    this.contents = contents;
  }

  long idOf(@Nullable String name) {
    if (name == null) {
      return NONE;
    }
    Integer id = ids.get(name);
    if (id != null) {
      return id;
    }
    chars += name.length() + ENTRY_CHARS;
    if (chars > Limits.NAME_CHARS_IN_PROCESS) {
      throw Limits.exceeded("its distinct names take", Limits.NAME_CHARS_IN_PROCESS, "characters");
    }
    ids.put(name, names.size());
    names.add(withinLimit(name));
    return names.size() - 1L;
  }

  /** For optional text, which gives way long before the names that matter would. */
  long idIfRoom(@Nullable String text) {
    return chars > Limits.NAME_CHARS_IN_PROCESS / 2 && !ids.containsKey(text) ? NONE : idOf(text);
  }

  @Nullable String nameOf(long id) {
    return id == NONE ? null : names.get((int) id);
  }

  /** The hash keeps names apart that differ only past the limit. */
  private String withinLimit(String name) {
    if (name.length() <= GpuOp.MOST_NAME_CHARS) {
      return name;
    }
    contents.count(Counter.SHORTENED_NAMES, 1);
    String ending = "...#" + Integer.toHexString(name.hashCode());
    return Text.prefix(name, GpuOp.MOST_NAME_CHARS - ending.length()) + ending;
  }
}
