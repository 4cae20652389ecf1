package dev.stepline.schemas;

import java.util.Locale;

/** How figures and users' text read in messages and tables. */
public final class Text {
  private Text() {}

  public static String duration(long ns) {
    long size = Math.abs(ns);
    if (size >= 10_000_000_000L) {
      return String.format(Locale.ROOT, "%,.1f s", ns / 1e9);
    } else if (size >= 1_000_000) {
      return String.format(Locale.ROOT, "%,.2f ms", ns / 1e6);
    }
    return String.format(Locale.ROOT, "%.1f us", ns / 1e3);
  }

  public static String percent(double share) {
    return String.format(Locale.ROOT, "%.1f%%", 100 * share);
  }

  public static String number(long value) {
    return String.format(Locale.ROOT, "%,d", value);
  }

  /** Such as {@code 1 step} or {@code 1,200 steps}. */
  public static String count(long count, String noun) {
    return number(count) + " " + noun + (count == 1 ? "" : "s");
  }

  /** One line of at most this many characters, with nothing that a terminal would act on. */
  public static String shorten(String text, int mostChars) {
    String shown = text.length() <= mostChars ? text : prefix(text, mostChars - 3) + "...";
    StringBuilder safe = new StringBuilder(shown.length());
    shown.chars().forEach(c -> safe.append(Character.isISOControl(c) ? ' ' : (char) c));
    return safe.toString();
  }

  /** At most this many characters, never half of a surrogate pair. */
  public static String prefix(String text, int chars) {
    return text.substring(0, Character.isHighSurrogate(text.charAt(chars - 1)) ? chars - 1 : chars);
  }
}
