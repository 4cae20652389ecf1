package dev.stepline.analysis.layers;

import dev.stepline.schemas.Text;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Shorter forms of kernels' names, for reading. */
public final class KernelNames {
  private static final int MOST_CHARS = 80;
  private static final Pattern LEAD =
      Pattern.compile(
          "^(?:void |std::enable_if<.*?>::type )?(?:(?:\\w++|\\(anonymous namespace\\))::)*+");
  private static final Pattern FUNCTION = Pattern.compile("^[^<(]++");

  private KernelNames() {}

  /** With no return type or namespaces, and cut to a line. */
  public static String simplified(String name) {
    return Text.shorten(LEAD.matcher(name).replaceFirst(""), MOST_CHARS);
  }

  /** The function alone, with no template or other arguments. It is a part of the name. */
  public static String function(String name) {
    Matcher function = FUNCTION.matcher(LEAD.matcher(name).replaceFirst(""));
    return function.find() ? function.group() : name;
  }
}
