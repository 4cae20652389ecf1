package dev.stepline.schemas;

/**
 * The properties of a device that come from NVML. A mask has a bit for each peer, by its NVML
 * index. What the driver does not say is left out.
 */
public final class DeviceFacts {
  public static final String INDEX = "nvml_index";
  public static final String SLOWDOWN_CELSIUS = "slowdown_celsius";
  public static final String NVLINKS_UP = "nvlinks_up";

  /** Those of them that end at an NVSwitch. */
  public static final String NVSWITCH_LINKS = "nvswitch_links";

  public static final String NVLINK_PEERS = "nvlink_peers_mask";

  /** Reached through PCIe switches alone, and with no hop between NUMA nodes. */
  public static final String PCIE_SWITCH_PEERS = "pcie_switch_peers_mask";

  public static final String PCIE_NODE_PEERS = "pcie_node_peers_mask";

  private DeviceFacts() {}
}
