package dev.stepline.analysis.layers;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Sorts kernels by name, with the first rule that matches. One thread at a time may use it. */
public final class KernelCategories {
  private static final String RESOURCE = "kernel-categories.csv";
  private static final int MOST_REMEMBERED = 2048;

  private final List<CategoryRule> own;
  private final Map<String, KernelCategory> remembered = new HashMap<>();

  /** Read on first use, as a run with no kernels needs none. */
  private static final class BuiltIn {
    static final List<CategoryRule> RULES =
        builtInFile()
            .lines()
            .skip(1)
            .filter(line -> !line.isBlank() && !line.startsWith("#"))
            .map(line -> line.split(",", 3))
            .map(cells -> new CategoryRule(cells[0], cells[1], cells[2]))
            .toList();
  }

  public KernelCategories() {
    this(List.of());
  }

  /** These rules are tried before the built-in ones. */
  public KernelCategories(List<CategoryRule> own) {
    this.own = List.copyOf(own);
  }

  public static String builtInFile() {
    try (InputStream file = requireNonNull(KernelCategories.class.getResourceAsStream(RESOURCE))) {
      return new String(file.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public KernelCategory of(String name) {
    if (remembered.size() == MOST_REMEMBERED) {
      remembered.clear();
    }
    return remembered.computeIfAbsent(name, this::match);
  }

  private KernelCategory match(String text) {
    CategoryRule.Name name = CategoryRule.Name.of(text);
    for (List<CategoryRule> rules : List.of(own, BuiltIn.RULES)) {
      for (CategoryRule rule : rules) {
        if (rule.matches(name)) {
          return rule.category();
        }
      }
    }
    return KernelCategory.NONE;
  }
}
