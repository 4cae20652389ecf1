package dev.stepline.analysis.rules;

import dev.stepline.analysis.avro.KernelName;
import dev.stepline.analysis.avro.KernelSums;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.WorkRows;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Count and time by kernel name over a whole run. */
final class KernelTotals {
  /** Later names count towards the whole only, which keeps the sums in one small record. */
  private static final int MOST_NAMES = 20_000;

  private final StoredQueue<KernelName> storedNames;
  private final StoredValue<KernelSums> sums;
  private final List<String> names = new ArrayList<>();
  private final Map<String, Integer> indexByName = new HashMap<>();

  KernelTotals(RunMemory memory) {
    storedNames = memory.queue("kernel-names", KernelName.class);
    sums = memory.value("kernel-sums", new KernelSums(new ArrayList<>(), new ArrayList<>(), 0L));
    storedNames.readAll().forEach(stored -> index(stored.getName()));
  }

  void add(WorkRows rows) {
    KernelSums edited = sums.edit();
    for (KernelTotal kernel : rows.kernelTotals()) {
      edited.setAllNs(edited.getAllNs() + kernel.totalNs());
      Integer index = indexByName.get(kernel.name());
      if (index == null && names.size() < MOST_NAMES) {
        index = index(kernel.name());
        storedNames.add(new KernelName(kernel.name()));
        edited.getCounts().add(0L);
        edited.getTotalsNs().add(0L);
      }
      if (index != null) {
        edited.getCounts().set(index, edited.getCounts().get(index) + kernel.count());
        edited.getTotalsNs().set(index, edited.getTotalsNs().get(index) + kernel.totalNs());
      }
    }
  }

  long allNs() {
    return sums.get().getAllNs();
  }

  /** Longest first. */
  List<KernelTotal> top(int count) {
    KernelSums all = sums.get();
    return IntStream.range(0, names.size())
        .mapToObj(
            i -> new KernelTotal(names.get(i), all.getCounts().get(i), all.getTotalsNs().get(i)))
        .sorted(KernelTotal.LONGEST_FIRST)
        .limit(count)
        .toList();
  }

  private int index(String name) {
    indexByName.put(name, names.size());
    names.add(name);
    return names.size() - 1;
  }
}
