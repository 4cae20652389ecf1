package dev.stepline.producers.nvml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.jna.NativeLibrary;
import dev.stepline.producers.nvml.GpuSampler.Gpu;
import dev.stepline.producers.testing.FakeLibraries;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.DeviceFacts;
import dev.stepline.schemas.avro.GpuSample;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NvmlTest {
  private static final long START_US = 1_800_000_000_000_000L;
  private static final long GIB = 1L << 30;
  private static final String GPU = "GPU-simulated-1";
  private static final int SUCCESS = 0;
  private static final int NOT_SUPPORTED = 3;
  private static final int NO_PERMISSION = 4;
  private static final int TIMEOUT = 10;
  private static final int GPU_IS_LOST = 15;

  @TempDir static Path folder;
  private String path;
  private NativeLibrary fake;

  @BeforeEach
  void useCurrentDriver() throws Exception {
    use("current.so");
  }

  private void use(String name, String... flags) throws Exception {
    Path library = folder.resolve(name);
    if (!Files.exists(library)) {
      FakeLibraries.compile("fake_nvml.c", "nvml.h", library, flags);
    }
    path = library.toString();
    fake = NativeLibrary.getInstance(path);
    tell("fake_reset");
    tell("fake_set_gpus", 2);
    tell("fake_set_time", START_US);
  }

  private void tell(String function, Object... arguments) {
    fake.getFunction(function).invokeVoid(arguments);
  }

  private int ask(String function, Object... arguments) {
    return fake.getFunction(function).invokeInt(arguments);
  }

  private static long timeNs(long afterMs) {
    return (START_US + afterMs * 1000) * 1000;
  }

  private GpuSample sample(Nvml nvml, long afterMs) {
    tell("fake_set_time", timeNs(afterMs) / 1000);
    return nvml.sample(GPU, timeNs(afterMs));
  }

  private static List<String> missing(GpuSample sample) {
    return sample.getSchema().getFields().stream()
        .map(Schema.Field::name)
        .filter(name -> sample.get(name) == null)
        .toList();
  }

  @Test
  void everyFieldComesFromItsPlaceInTheHeader() {
    try (Nvml nvml = Nvml.open(path)) {
      assertThat(nvml.driverVersion()).isEqualTo("580.65.06");
      assertThat(nvml.gpus())
          .containsExactly(
              new Gpu("GPU-simulated-0", 0, "Simulated GPU"), new Gpu(GPU, 1, "Simulated GPU"));
      assertThat(missing(sample(nvml, 0))).hasSize(4).allMatch(name -> name.endsWith("PerSecond"));
      GpuSample expected = new GpuSample();
      expected.setTimeNs(timeNs(100));
      expected.setUuid(GPU);
      expected.setIndex(1L);
      expected.setName("Simulated GPU");
      expected.setGpuUtilizationPct(96L);
      expected.setMemoryUtilizationPct(32L);
      expected.setMemoryUsedBytes(70 * GIB + 1);
      expected.setMemoryTotalBytes(80 * GIB);
      expected.setPowerMilliwatts(412_001L);
      expected.setPowerLimitMilliwatts(700_001L);
      expected.setTemperatureCelsius(62L);
      expected.setSmClockMhz(1981L);
      expected.setMemoryClockMhz(2620L);
      expected.setThrottleReasons(0x2L);
      expected.setEnergyMillijoules(9_000_041_201L);
      expected.setPcieTxBytesPerSecond(1_000_000_000L);
      expected.setPcieRxBytesPerSecond(2_000_000_000L);
      expected.setNvlinkTxBytesPerSecond(30_000_000L * 1024);
      expected.setNvlinkRxBytesPerSecond(40_000_000L * 1024);
      expected.setCorrectedEccErrors(5_000_000_001L);
      expected.setUncorrectedEccErrors(6_000_000_001L);
      assertThat(sample(nvml, 100)).isEqualTo(expected);
    }
  }

  @Test
  void anOldDriverAnswersThroughItsOldSymbols() throws Exception {
    use("old.so", "-DFAKE_NVML_OLD");
    try (Nvml nvml = Nvml.open(path)) {
      sample(nvml, 0);
      GpuSample sample = sample(nvml, 100);
      assertOldForms(sample);
      assertThat(missing(sample)).hasSize(4).allMatch(name -> name.endsWith("PerSecond"));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {NOT_SUPPORTED, 13, 25, 26})
  void aRefusedNewFormFallsBackToTheOldOne(int status) {
    for (String name : List.of("MemoryInfo_v2", "TemperatureV", "CurrentClocksEventReasons")) {
      tell("fake_answer", "nvmlDeviceGet" + name, status);
    }
    try (Nvml nvml = Nvml.open(path)) {
      assertOldForms(sample(nvml, 0));
    }
  }

  private static void assertOldForms(GpuSample sample) {
    assertThat(sample.getMemoryUsedBytes()).isEqualTo(71 * GIB + 1);
    assertThat(sample.getMemoryTotalBytes()).isEqualTo(80 * GIB);
    assertThat(sample.getTemperatureCelsius()).isEqualTo(52);
    assertThat(sample.getThrottleReasons()).isEqualTo(0x10);
  }

  @Test
  void whatIsUnsupportedIsMissingAndAskedOnlyOnceAMinute() {
    List<String> refused = List.of("nvmlDeviceGetPowerUsage", "field 138", "field 139");
    refused.forEach(name -> tell("fake_answer", name, NOT_SUPPORTED));
    try (Nvml nvml = Nvml.open(path)) {
      sample(nvml, 0);
      assertThat(missing(sample(nvml, 100)))
          .containsExactly("powerMilliwatts", "nvlinkTxBytesPerSecond", "nvlinkRxBytesPerSecond");
      sample(nvml, 59_900);
      assertThat(refused).allMatch(name -> ask("fake_calls", name) == 1);
      refused.forEach(name -> tell("fake_answer", name, SUCCESS));
      sample(nvml, 60_000);
      assertThat(missing(sample(nvml, 60_100))).isEmpty();
    }
  }

  @Test
  void aPassingErrorCostsOneReadingOnce() {
    try (Nvml nvml = Nvml.open(path)) {
      sample(nvml, 0);
      tell("fake_answer", "nvmlDeviceGetMemoryInfo_v2", TIMEOUT);
      tell("fake_answer", "field 197", TIMEOUT);
      assertThat(missing(sample(nvml, 100)))
          .containsExactly("memoryUsedBytes", "memoryTotalBytes", "pcieTxBytesPerSecond");
      tell("fake_answer", "nvmlDeviceGetMemoryInfo_v2", SUCCESS);
      tell("fake_answer", "field 197", SUCCESS);
      GpuSample next = sample(nvml, 200);
      assertThat(missing(next)).isEmpty();
      assertThat(next.getPcieTxBytesPerSecond()).isEqualTo(1_000_000_000);
    }
  }

  @Test
  void aLostGpuKeepsOnlyItsIdentityAndSparesTheOthers() {
    try (Nvml nvml = Nvml.open(path)) {
      sample(nvml, 0);
      tell("fake_answer", "gpu 1", GPU_IS_LOST);
      GpuSample identity = new GpuSample();
      identity.setTimeNs(timeNs(1000));
      identity.setUuid(GPU);
      identity.setIndex(1L);
      identity.setName("Simulated GPU");
      assertThat(sample(nvml, 1000)).isEqualTo(identity);
      assertThat(nvml.sample("GPU-simulated-0", timeNs(1000)).getPowerMilliwatts())
          .isEqualTo(412_000);
    }
  }

  @Test
  void slowReadingsAreAskedOnceASecond() {
    tell("fake_answer", "nvmlDeviceGetEnforcedPowerLimit", SUCCESS);
    try (Nvml nvml = Nvml.open(path)) {
      for (long ms = 0; ms < 2000; ms += 100) {
        assertThat(sample(nvml, ms).getPowerLimitMilliwatts()).isEqualTo(700_001);
      }
      assertThat(ask("fake_calls", "nvmlDeviceGetEnforcedPowerLimit")).isEqualTo(2);
    }
  }

  @Test
  void wrapsResetsAndLongGapsGiveNoFalseRate() {
    try (Nvml nvml = Nvml.open(path)) {
      sample(nvml, 0);
      for (long ms = 100; ms <= 3000; ms += 100) {
        assertThat(sample(nvml, ms).getPcieRxBytesPerSecond())
            .isEqualTo(ms == 2200 ? null : Long.valueOf(2_000_000_000));
      }
      GpuSample afterHiddenWrap = sample(nvml, 5500);
      assertThat(afterHiddenWrap.getPcieRxBytesPerSecond()).isNull();
      assertThat(afterHiddenWrap.getNvlinkRxBytesPerSecond()).isEqualTo(40_000_000L * 1024);
      tell("fake_restart_counters");
      assertThat(missing(sample(nvml, 5600))).hasSize(4);
      assertThat(missing(sample(nvml, 5700))).isEmpty();
      assertThat(missing(sample(nvml, 5650))).as("after the clock is set back").hasSize(4);
    }
  }

  @Test
  void twoSamplesInOneTickAgree() {
    try (Nvml nvml = Nvml.open(path)) {
      sample(nvml, 0);
      assertThat(sample(nvml, 100)).isEqualTo(sample(nvml, 100));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "simulated-1",
        "gpu-SIMULATED-1",
        "MIG-simulated-slice",
        "SIMULATED-SLICE",
        "MIG-GPU-simulated-1/3/0"
      })
  void everySpellingFindsTheGpu(String uuid) {
    try (Nvml nvml = Nvml.open(path)) {
      assertThat(nvml.sample(uuid, 0).getUuid()).isEqualTo(GPU);
    }
  }

  @Test
  void anUnknownUuidIsNullAndLookedForOnlyOnceAMinute() {
    tell("fake_answer", "nvmlDeviceGetHandleByUUID", SUCCESS);
    try (Nvml nvml = Nvml.open(path)) {
      for (long ms : new long[] {0, 100, 200, 60_000}) {
        assertThat(nvml.sample("GPU-elsewhere", timeNs(ms))).isNull();
      }
      assertThat(ask("fake_calls", "nvmlDeviceGetHandleByUUID")).isEqualTo(2);
    }
  }

  @Test
  void aForbiddenGpuIsLeftOutAndTheOthersKeepTheirIndex() {
    tell("fake_answer", "gpu 0", NO_PERMISSION);
    try (Nvml nvml = Nvml.open(path)) {
      assertThat(nvml.gpus()).containsExactly(new Gpu(GPU, 1, "Simulated GPU"));
    }
  }

  @Test
  void closingShutsDownOnceAndEndsSampling() {
    Nvml nvml = Nvml.open(path);
    nvml.close();
    nvml.close();
    assertThat(ask("fake_users")).isZero();
    assertThat(nvml.sample(GPU, 0)).isNull();
  }

  @ParameterizedTest
  @CsvSource({
    "nvmlInit_v2, 9, driver is not loaded",
    "nvmlInit_v2, 18, different versions",
    "nvmlInit_v2, 4, /dev/nvidia*",
    "nvmlInit_v2, 999, error 999",
    "nvmlDeviceGetCount_v2, 15, fallen off the bus",
    "nvmlDeviceGetHandleByIndex_v2, 4, no permission"
  })
  void aFailedStartSaysWhyAndLeavesNothingOpen(String function, int status, String words) {
    tell("fake_answer", function, status);
    assertOpenFails(path, words);
    assertThat(ask("fake_users")).isZero();
  }

  @Test
  void noGpuNoLibraryAndAnotherLibraryAreToldApart() {
    tell("fake_set_gpus", 0);
    assertOpenFails(path, "no GPU is visible");
    assertOpenFails(folder.resolve("absent.so").toString(), "install the NVIDIA driver");
    assertOpenFails("libm.so.6", "not the NVML");
  }

  private static void assertOpenFails(String library, String words) {
    assertThatThrownBy(() -> Nvml.open(library))
        .isInstanceOf(BadInputException.class)
        .hasMessageStartingWith(library + ": ")
        .hasMessageContaining(words);
  }

  @Test
  void factsTellTheThermalLimitAndEachLinksFarEnd() {
    tell("fake_set_gpus", 4);
    try (Nvml nvml = Nvml.open(path)) {
      assertThat(nvml.facts(GPU))
          .isEqualTo(
              Map.of(
                  DeviceFacts.INDEX,
                  1L,
                  DeviceFacts.SLOWDOWN_CELSIUS,
                  87L,
                  DeviceFacts.NVLINKS_UP,
                  2L,
                  DeviceFacts.NVSWITCH_LINKS,
                  0L,
                  DeviceFacts.NVLINK_PEERS,
                  1L,
                  DeviceFacts.PCIE_SWITCH_PEERS,
                  1L,
                  DeviceFacts.PCIE_NODE_PEERS,
                  1L));
      tell("fake_set_nvswitch");
      assertThat(nvml.facts(GPU))
          .containsEntry(DeviceFacts.NVSWITCH_LINKS, 2L)
          .containsEntry(DeviceFacts.NVLINK_PEERS, 0L);
      tell("fake_answer", "nvmlDeviceGetNvLinkState", NOT_SUPPORTED);
      assertThat(nvml.facts(GPU)).containsEntry(DeviceFacts.NVLINKS_UP, 0L);
      tell("fake_answer", "nvmlDeviceGetNvLinkState", NO_PERMISSION);
      tell("fake_answer", "nvmlDeviceGetTemperatureThreshold", NOT_SUPPORTED);
      assertThat(nvml.facts(GPU))
          .doesNotContainKeys(DeviceFacts.NVLINKS_UP, DeviceFacts.SLOWDOWN_CELSIUS);
    }
  }

  @Test
  void aServersGpusAreThoseOfTheProcessOnItsPortAndOfItsChildren() throws Exception {
    Process worker = new ProcessBuilder("sleep", "60").start();
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Nvml nvml = Nvml.open(path)) {
      tell("fake_set_process", 1, (int) worker.pid());
      ListeningServer server = new ListeningServer(socket.getLocalPort());
      assertThat(nvml.processes(GPU))
          .containsExactlyInAnyOrder(1L, worker.pid())
          .filteredOn(server::owns)
          .contains(worker.pid());
      assertThat(server.owns(ProcessHandle.current().parent().orElseThrow().pid())).isFalse();
    } finally {
      worker.destroy();
    }
  }
}
