package dev.stepline.schemas;

import static java.util.Objects.requireNonNullElse;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The grid and block of a launch, which events carry as {@code "x,y,z,x,y,z"}. */
public record Geometry(List<Long> grid, List<Long> block) {
  /** Null for text that is none. */
  public static @Nullable Geometry of(@Nullable String text) {
    String[] parts = requireNonNullElse(text, "").split(",", -1);
    try {
      List<Long> sizes =
          parts.length == 6
              ? Arrays.stream(parts).map(String::strip).map(Long::valueOf).toList()
              : null;
      return sizes == null ? null : new Geometry(sizes.subList(0, 3), sizes.subList(3, 6));
    } catch (NumberFormatException unusable) {
      return null;
    }
  }

  public String text() {
    return Stream.concat(grid.stream(), block.stream())
        .map(String::valueOf)
        .collect(Collectors.joining(","));
  }

  public long blocks() {
    return grid.get(0) * grid.get(1) * grid.get(2);
  }

  public long blockThreads() {
    return block.get(0) * block.get(1) * block.get(2);
  }

  /** Such as {@code 98x2 of 1024}. */
  public String label() {
    return label(grid) + " of " + label(block);
  }

  private static String label(List<Long> sizes) {
    int shown = sizes.get(2) != 1 ? 3 : sizes.get(1) != 1 ? 2 : 1;
    return sizes.stream().limit(shown).map(String::valueOf).collect(Collectors.joining("x"));
  }
}
