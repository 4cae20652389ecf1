package dev.stepline.analysis.layers;

import dev.stepline.schemas.BadInputException;
import java.util.BitSet;
import java.util.Locale;

/**
 * Gives a category to the kernels whose name contains a pattern, in any letter case. In a pattern
 * {@code *} is any text, and a leading {@code ^} the start of the name.
 */
public final class CategoryRule {
  private static final int TRIGRAM_BITS = 1 << 13;

  private final KernelCategory category;
  private final boolean fromStart;
  private final String[] pieces;

  public CategoryRule(String group, String category, String pattern) {
    this.category = new KernelCategory(KernelGroup.ofKey(group), category.toLowerCase(Locale.ROOT));
    this.fromStart = pattern.startsWith("^");
    this.pieces = pattern.substring(fromStart ? 1 : 0).toLowerCase(Locale.ROOT).split("\\*", -1);
    if (category.isEmpty() || String.join("", pieces).isEmpty()) {
      throw new BadInputException("a rule needs a category, and a pattern with some text");
    }
  }

  /**
   * A kernel's name. Its trigrams rule out most patterns without a search of thousands of
   * characters.
   */
  record Name(String lowerCase, BitSet trigrams) {
    static Name of(String name) {
      String lowerCase = name.toLowerCase(Locale.ROOT);
      BitSet trigrams = new BitSet(TRIGRAM_BITS);
      for (int at = 2; at < lowerCase.length(); at++) {
        trigrams.set(trigram(lowerCase, at));
      }
      return new Name(lowerCase, trigrams);
    }

    private int indexOf(String piece, int from) {
      for (int at = 2; at < piece.length(); at++) {
        if (!trigrams.get(trigram(piece, at))) {
          return -1;
        }
      }
      return lowerCase.indexOf(piece, from);
    }

    private static int trigram(String text, int last) {
      return ((text.charAt(last - 2) * 31 + text.charAt(last - 1)) * 31 + text.charAt(last))
          % TRIGRAM_BITS;
    }
  }

  KernelCategory category() {
    return category;
  }

  boolean matches(Name name) {
    if (fromStart && !name.lowerCase().startsWith(pieces[0])) {
      return false;
    }
    int from = 0;
    for (String piece : pieces) {
      int at = name.indexOf(piece, from);
      if (at < 0) {
        return false;
      }
      from = at + piece.length();
    }
    return true;
  }
}
