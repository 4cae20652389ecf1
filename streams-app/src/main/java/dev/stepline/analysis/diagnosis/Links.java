package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.DeviceFacts;
import java.util.List;
import java.util.Map;

/**
 * How some GPUs of one host reach each other. NVLink is told by the state and far end of each link;
 * PCIe's own levels say only how far apart two GPUs are.
 */
record Links(String kind, String detail) {
  static final String NVLINK = "nvlink";
  static final String PCIE = "pcie";
  static final String MIXED = "mixed";
  static final Links UNKNOWN = new Links("unknown", "means that are not known");

  /** Each GPU's facts are under the names of {@link DeviceFacts}. */
  static Links between(List<Map<String, Long>> gpus) {
    if (!gpus.stream()
            .allMatch(
                gpu ->
                    gpu.containsKey(DeviceFacts.INDEX) && gpu.containsKey(DeviceFacts.NVLINK_PEERS))
        || gpus.stream().map(gpu -> gpu.get(DeviceFacts.INDEX)).distinct().count() < gpus.size()) {
      return UNKNOWN;
    }
    int pairs = 0;
    int linked = 0;
    int farthest = 0;
    for (int i = 0; i < gpus.size(); i++) {
      for (Map<String, Long> other : gpus.subList(i + 1, gpus.size())) {
        pairs++;
        if (names(gpus.get(i), DeviceFacts.NVLINK_PEERS, other)
            || (isSwitched(gpus.get(i)) && isSwitched(other))) {
          linked++;
        } else {
          farthest = Math.max(farthest, distance(gpus.get(i), other));
        }
      }
    }
    String pcie =
        "PCIe"
            + List.of(" through switches", " through a CPU", " across NUMA nodes", "")
                .get(farthest);
    if (linked == pairs) {
      return new Links(
          NVLINK, gpus.stream().allMatch(Links::isSwitched) ? "NVLink through NVSwitch" : "NVLink");
    }
    return linked == 0
        ? new Links(PCIE, pcie)
        : new Links(
            MIXED,
            "NVLink in " + linked + " of their " + pairs + " pairs, and otherwise by " + pcie);
  }

  private static boolean isSwitched(Map<String, Long> gpu) {
    return gpu.getOrDefault(DeviceFacts.NVSWITCH_LINKS, 0L) > 0;
  }

  /** From 0 for the nearest; 3 is unknown. */
  private static int distance(Map<String, Long> gpu, Map<String, Long> other) {
    if (!gpu.containsKey(DeviceFacts.PCIE_NODE_PEERS)) {
      return 3;
    }
    return names(gpu, DeviceFacts.PCIE_SWITCH_PEERS, other)
        ? 0
        : names(gpu, DeviceFacts.PCIE_NODE_PEERS, other) ? 1 : 2;
  }

  private static boolean names(Map<String, Long> gpu, String mask, Map<String, Long> other) {
    return ((gpu.getOrDefault(mask, 0L) >>> other.getOrDefault(DeviceFacts.INDEX, 0L)) & 1) != 0;
  }
}
