package dev.stepline.producers.nvml;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.nvml.Layouts.PciInfo;
import dev.stepline.producers.nvml.Layouts.Processes;
import dev.stepline.schemas.DeviceFacts;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What is asked of a GPU once: its thermal limit, its links to its peers, and who uses it. */
final class Surroundings {
  private static final int THRESHOLD_HARDWARE_SLOWDOWN = 1;
  private static final int THRESHOLD_SOFTWARE_SLOWDOWN = 3;
  private static final int MOST_CELSIUS = 200;
  private static final int MOST_LINKS = 18;
  private static final int LINK_UP = 1;
  private static final int REMOTE_GPU = 0;
  private static final int REMOTE_SWITCH = 2;
  private static final int LEVEL_SWITCHES = 20;
  private static final int LEVEL_NUMA_NODE = 40;
  private static final int MOST_PROCESSES = 1024;

  private final NvmlLibrary library;
  private final Device device;

  Surroundings(NvmlLibrary library, Device device) {
    this.library = library;
    this.device = device;
  }

  Map<String, Long> facts(Collection<Device> all) {
    Map<String, Long> facts = new TreeMap<>(Map.of(DeviceFacts.INDEX, device.gpu().index()));
    Stream.of(THRESHOLD_HARDWARE_SLOWDOWN, THRESHOLD_SOFTWARE_SLOWDOWN)
        .flatMap(kind -> Stream.ofNullable(number("TemperatureThreshold", kind)))
        .filter(celsius -> celsius > 0 && celsius < MOST_CELSIUS)
        .min(Long::compare)
        .ifPresent(celsius -> facts.put(DeviceFacts.SLOWDOWN_CELSIUS, celsius));
    List<Device> peers =
        all.stream().filter(peer -> peer != device && peer.gpu().index() < Long.SIZE).toList();
    addLinks(facts, peers);
    addPcie(facts, peers);
    return facts;
  }

  private void addLinks(Map<String, Long> facts, List<Device> peers) {
    int status = library.call("nvmlDeviceGetNvLinkState", device.handle(), 0, new int[1]);
    // Here "not supported" is an answer: the GPU has no NVLink.
    if (status != Status.SUCCESS && status != Status.NOT_SUPPORTED) {
      return;
    }
    Map<Long, Long> bitsByAddress = new HashMap<>();
    peers.forEach(
        peer ->
            Stream.ofNullable(address("PciInfo_v3", peer.handle()))
                .forEach(address -> bitsByAddress.put(address, bitOf(peer))));
    long up = 0;
    long toSwitch = 0;
    long mask = 0;
    boolean allTraced = true;
    for (int link = 0; link < MOST_LINKS; link++) {
      if (requireNonNullElse(number("NvLinkState", link), 0L) == LINK_UP) {
        up++;
        long type = requireNonNullElse(number("NvLinkRemoteDeviceType", link), -1L);
        Long address = address("NvLinkRemotePciInfo_v2", device.handle(), link);
        long bit = bitsByAddress.getOrDefault(address, 0L);
        toSwitch += type == REMOTE_SWITCH ? 1 : 0;
        mask |= bit;
        allTraced &= type == REMOTE_SWITCH || bit != 0 || (type == REMOTE_GPU && address != null);
      }
    }
    facts.put(DeviceFacts.NVLINKS_UP, up);
    if (allTraced) {
      facts.put(DeviceFacts.NVSWITCH_LINKS, toSwitch);
      facts.put(DeviceFacts.NVLINK_PEERS, mask);
    }
  }

  private void addPcie(Map<String, Long> facts, List<Device> peers) {
    long bySwitch = 0;
    long inNode = 0;
    for (Device peer : peers) {
      Long level = number("TopologyCommonAncestor", peer.handle());
      if (level == null) {
        return;
      }
      bySwitch |= level <= LEVEL_SWITCHES ? bitOf(peer) : 0;
      inNode |= level <= LEVEL_NUMA_NODE ? bitOf(peer) : 0;
    }
    facts.put(DeviceFacts.PCIE_SWITCH_PEERS, bySwitch);
    facts.put(DeviceFacts.PCIE_NODE_PEERS, inNode);
  }

  Set<Long> processes() {
    int[] count = {MOST_PROCESSES};
    Query query =
        query(
            "ComputeRunningProcesses_v3",
            Processes.request(MOST_PROCESSES),
            device.handle(),
            count);
    return query.ask(0)
        ? IntStream.range(0, Math.min(count[0], MOST_PROCESSES))
            .mapToObj(index -> Processes.pid(query.answer(), index))
            .collect(Collectors.toSet())
        : Set.of();
  }

  private static long bitOf(Device peer) {
    return 1L << peer.gpu().index();
  }

  private @Nullable Long number(String name, Object input) {
    return query(name, Layouts.number(), device.handle(), input).unsignedInt(0);
  }

  private @Nullable Long address(String name, Object... inputs) {
    Query query = query(name, PciInfo.request(), inputs);
    return query.ask(0) ? PciInfo.address(query.answer()) : null;
  }

  private Query query(String name, ByteBuffer request, Object... inputs) {
    return new Query(library.find("nvmlDeviceGet" + name), request, inputs);
  }
}
