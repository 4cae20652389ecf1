package dev.stepline.analysis.sweep;

import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** An operation with the sizes that a model fixes. Tokens, batch and length are still to come. */
public record Template(Operation operation, Map<Dim, Long> sizes) {
  private static final Set<Dim> OF_THE_LOAD = Set.of(Dim.M, Dim.BATCH, Dim.LENGTH, Dim.GPUS);

  public Template {
    sizes = Collections.unmodifiableMap(new TreeMap<>(sizes));
    Shape.check(sizes);
  }

  /** The sizes come in the order of {@link Operation#dims}, without those of the load. */
  public static Template of(Operation operation, long... sizes) {
    List<Dim> dims = operation.dims().stream().filter(dim -> !OF_THE_LOAD.contains(dim)).toList();
    Map<Dim, Long> named = new EnumMap<>(Dim.class);
    for (int i = 0; i < dims.size(); i++) {
      named.put(dims.get(i), sizes[i]);
    }
    return new Template(operation, named);
  }

  public String text() {
    return Shape.text(operation, sizes);
  }
}
