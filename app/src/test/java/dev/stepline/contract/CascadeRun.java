package dev.stepline.contract;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.testing.Cli;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A made-up folder as cascade-profiler lays it out: a warm-up and two repeats, each of a prefill
 * and three decode steps. A profiled step has 16 kernels, of 400 µs in all, and a copy of 50 µs.
 */
public final class CascadeRun {
  static final int REPEATS = 3;
  static final int STEPS = 4;
  static final int KERNELS = 16;
  static final long BUSY_NS = 450_000;
  static final long GAP_NS = 50_000;
  static final long RANGE_NS = 10_000_000;
  static final List<String> NAMES =
      List.of("_Z15rms_norm_kernelv", "_Z8qkv_gemmv", "_Z16flash_fwd_kernelv", "_Z12silu_and_mulv");

  private static final long EPOCH_NS = 1_700_000_000_000_000_000L;
  private static final long CALL_NS = 5_000;
  private static final long THREAD = (7 << 24) + 1;
  private static final String WORKLOAD =
      """
      {"model": "made-up/tiny", "prompts": ["Grüß <b>dich</b>"], "max_tokens": 4, "repeats": 3,
       "exec_mode": "eager", "max_model_len": 2048, "llm_kwargs": {}, "sampling_kwargs": {}, "driver": null}
      """;

  private CascadeRun() {}

  static long baselineWallNs(int step) {
    return (step % STEPS == 0 ? 9_000_000 : 8_000_000) + 1_000L * step;
  }

  /** On a stage's monotonic clock. Repeats begin a second apart. */
  private static long startNs(String stage, int step) {
    return step % STEPS == 0
        ? 1_000_000_000L * (100 + step / STEPS)
        : endNs(stage, step - 1) + GAP_NS;
  }

  /** The recorder's own endpoints lie a little outside the profiler's range. */
  private static long endNs(String stage, int step) {
    return startNs(stage, step)
        + (stage.equals("baseline") ? baselineWallNs(step) : RANGE_NS + 2_000);
  }

  private static long offsetNs(int seq) {
    return 1_000_000 + 300_000L * seq;
  }

  static long durationNs(int seq) {
    return 10_000L * (1 + seq % NAMES.size());
  }

  /** All that cascade-profiler's two timed stages leave. */
  public static Path writeWhole(Path folder) throws Exception {
    writeStages(folder);
    write(folder.resolve("corrected_timeline.json"), timeline());
    Files.writeString(
        folder.resolve("run.json"),
        """
        {"run_name": "tiny-v1", "status": "completed", "phases": ["baseline", "profiled"], "trace_steps": null,
         "trace_repeat": 1, "stage_wall_s": {"baseline": 1.5, "profiled": 2.25}, "package_version": "0.1.1",
         "git_sha": null, "traced_timing_used": false, "workload": %s}
        """
            .formatted(WORKLOAD));
    return folder;
  }

  /** As {@code stepline profile} leaves it before the analysis. */
  static Path writeRaw(Path folder) throws Exception {
    writeStages(folder);
    Files.writeString(
        folder.resolve("profile.json"),
        "{\"run_name\": \"tiny-v1\", \"status\": \"completed\", \"phases\": [\"baseline\", \"profiled\"]}");
    return folder;
  }

  private static void writeStages(Path folder) throws Exception {
    for (String stage : List.of("baseline", "profiled")) {
      ArrayNode steps = Cli.JSON.createArrayNode();
      for (int step = 0; step < REPEATS * STEPS; step++) {
        place(steps.addObject(), step)
            .put("wall_start_ns", EPOCH_NS + startNs(stage, step))
            .put("wall_end_ns", EPOCH_NS + endNs(stage, step))
            .put("monotonic_start_ns", startNs(stage, step))
            .put("monotonic_end_ns", endNs(stage, step))
            .put("gc_pause_ns_in_step", step);
      }
      write(folder.resolve(stage + "/steps.json"), steps);
      write(folder.resolve(stage + "/metrics.json"), metrics());
      Files.writeString(
          folder.resolve(stage + "/clocks.csv"),
          """
          wall_ns,sm_mhz,mem_mhz,gr_mhz,power_w,temp_c,throttle_reasons_hex,throttle_reasons
          1700000101000000000,1980,2619,1980,120.5,41,0x0,
          1700000101050000000,1755,2619,1755,310.25,44,0x4,sw_power_cap
          1700000102000000000,1980,2619,1980,200.0,43,0x0,
          """);
    }
    Files.writeString(folder.resolve("workload.json"), WORKLOAD);
    writeExport(folder.resolve("profiled/profile.sqlite"));
  }

  private static ObjectNode place(ObjectNode fields, int step) {
    boolean prefill = step % STEPS == 0;
    return fields
        .put("step", step)
        .put("repeat", step / STEPS)
        .put("step_in_repeat", step % STEPS)
        .put("warmup", step < STEPS)
        .put("kind", prefill ? "prefill" : "decode")
        .put("num_reqs", 1)
        .put("num_scheduled_tokens", prefill ? 6 : 1);
  }

  /**
   * A request is queued 300 µs before its first step, and has its last token 20 µs after its last.
   */
  private static ObjectNode metrics() {
    ObjectNode metrics = Cli.JSON.createObjectNode();
    metrics.putObject("clock").put("wall_minus_monotonic_ns", EPOCH_NS);
    for (int repeat = 0; repeat < REPEATS; repeat++) {
      long queuedNs = startNs("baseline", repeat * STEPS) - 300_000;
      metrics
          .withArrayProperty("requests")
          .addObject()
          .put("repeat", repeat)
          .putObject("metrics")
          .put("num_generation_tokens", STEPS)
          .put("queued_ts", queuedNs / 1e9)
          .put("scheduled_ts", (queuedNs + 100_000) / 1e9)
          .put("first_token_ts", endNs("baseline", repeat * STEPS) / 1e9)
          .put("last_token_ts", (endNs("baseline", repeat * STEPS + STEPS - 1) + 20_000) / 1e9);
    }
    return metrics;
  }

  private static void writeExport(Path file) throws SQLException {
    StringBuilder sql =
        new StringBuilder(
            """
            BEGIN;
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
            CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid, mangledName, demangledName, gridX, gridY, gridZ, blockX, blockY, blockZ);
            CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, correlationId, globalPid, copyKind);
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
            CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid);
            INSERT INTO StringIds VALUES (100, 'cudaLaunchKernel_v7000');
            """);
    insert(sql, "TARGET_INFO_SESSION_START_TIME", EPOCH_NS);
    for (int id = 0; id < NAMES.size(); id++) {
      insert(sql, "StringIds", id, "'" + NAMES.get(id) + "'");
      insert(sql, "StringIds", 10 + id, NAMES.get(id).replaceFirst("_Z\\d+(.*)v", "'$1()'"));
    }
    for (int step = STEPS; step < REPEATS * STEPS; step++) {
      long beginNs = startNs("profiled", step) + 1_000;
      insert(
          sql,
          "NVTX_EVENTS",
          beginNs,
          beginNs + RANGE_NS,
          59,
          "'vllm_step_" + step + "'",
          null,
          THREAD);
      for (int seq = 0; seq <= KERNELS; seq++) {
        long atNs = beginNs + offsetNs(seq);
        int id = 100 * step + seq;
        insert(
            sql,
            "CUPTI_ACTIVITY_KIND_RUNTIME",
            atNs - 2 * CALL_NS,
            atNs - CALL_NS,
            THREAD,
            id,
            100);
        if (seq < KERNELS) {
          insert(
              sql,
              "CUPTI_ACTIVITY_KIND_KERNEL",
              atNs,
              atNs + durationNs(seq),
              0,
              7,
              id,
              THREAD - 1,
              seq % NAMES.size(),
              10 + seq % NAMES.size(),
              "2, 1, 1, 128, 1, 1");
        } else {
          insert(sql, "CUPTI_ACTIVITY_KIND_MEMCPY", atNs, atNs + 50_000, 0, 7, id, THREAD - 1, 2);
        }
      }
    }
    try (Connection database = DriverManager.getConnection("jdbc:sqlite:" + file);
        Statement statement = database.createStatement()) {
      statement.executeUpdate(sql + "COMMIT;");
    }
  }

  private static void insert(StringBuilder sql, String table, Object... values) {
    sql.append(
        Arrays.stream(values)
            .map(String::valueOf)
            .collect(Collectors.joining(", ", "INSERT INTO " + table + " VALUES (", ");\n")));
  }

  /** What the contract says that {@code corrected_timeline.json} holds for these stages. */
  static ObjectNode timeline() {
    ObjectNode timeline = Cli.JSON.createObjectNode();
    timeline
        .putObject("meta")
        .put("run_name", "tiny-v1")
        .put("model", "made-up/tiny")
        .put("prompt", "Grüß <b>dich</b>")
        .put("repeats", REPEATS)
        .put("max_tokens", STEPS)
        .put("exec_mode", "eager")
        .put("gpu_name", "Made-up GPU");
    for (int step = 0; step < REPEATS * STEPS; step++) {
      addStep(timeline.withArrayProperty("steps").addObject(), step);
    }
    for (int repeat = 0; repeat < REPEATS; repeat++) {
      timeline
          .withArrayProperty("requests")
          .addObject()
          .put("repeat", repeat)
          .put("warmup", repeat == 0)
          .put("num_output_tokens", STEPS)
          .put("pre_first_step_ns", 300_000)
          .put("post_last_step_ns", 20_000);
    }
    return timeline;
  }

  private static void addStep(ObjectNode fields, int step) {
    boolean warmup = step < STEPS;
    place(fields, step)
        .put("context_length", 6 + step % STEPS)
        .put("baseline_wall_ns", baselineWallNs(step))
        .put("profiled_wall_ns", warmup ? null : RANGE_NS)
        .put("gpu_busy_ns", warmup ? null : BUSY_NS)
        .put("cuda_api_ns", warmup ? null : (KERNELS + 1) * CALL_NS)
        .put("host_ns", warmup ? null : baselineWallNs(step) - BUSY_NS);
    for (String stage : List.of("baseline", "profiled")) {
      fields
          .put(stage + "_wall_start_ns", startNs(stage, step))
          .put(stage + "_wall_end_ns", endNs(stage, step))
          .put(stage + "_gap_before_ns", step % STEPS == 0 ? null : GAP_NS)
          .put(stage + "_gc_pause_ns_in_step", step);
    }
    ArrayNode kernels = fields.putArray("kernels");
    for (int seq = 0; seq < (warmup ? 0 : KERNELS); seq++) {
      ObjectNode kernel =
          kernels
              .addObject()
              .put("seq", seq)
              .put("name", NAMES.get(seq % NAMES.size()))
              .put("duration_ns", durationNs(seq))
              .put("start_offset_ns", offsetNs(seq));
      kernel.putArray("grid").add(2).add(1).add(1);
      kernel.putArray("block").add(128).add(1).add(1);
    }
  }

  /** Kernel 0 of steps 4 and 5 at twice its measured time, and kernel 1 of step 4 at half. */
  public static Path writeSimulation(Path folder) throws IOException {
    return Files.writeString(
        folder.resolve("sim_durations.json"),
        """
        {"provenance": {"run_name": "tiny-v1", "gpu_config": "SM90_<i>H100</i>"}, "kernels": [
         {"repeat": 1, "step": 4, "seq": 0, "name": "_Z15rms_norm_kernelv", "tracer_uid": 70, "sim_cycles": 40000, "clock_mhz": 2000.0, "sim": "exact"},
         {"repeat": 1, "step": 4, "seq": 1, "duration_ns": 10000, "sim": "dedup:70"},
         {"repeat": 1, "step": 5, "seq": 0, "sim_cycles": 40000, "clock_mhz": 2000.0, "sim": "identical:70"}]}
        """);
  }

  /** The kernels of step 5 as Accel-Sim's tracer writes them. Their eight warps only exit. */
  static Path addTraced(Path folder) throws IOException {
    Path traces = Files.createDirectories(folder.resolve("traced/traces"));
    String warps =
        IntStream.range(0, 8)
            .mapToObj(warp -> warp / 4 + " 0 0 " + warp % 4 + " 0000 ffffffff 0 EXIT 0 0\n")
            .collect(Collectors.joining());
    for (int seq = 0; seq < KERNELS; seq++) {
      Files.writeString(
          traces.resolve("kernel-" + (70 + seq) + ".trace"),
          """
        -kernel name = %s
        -kernel id = %d
        -grid dim = (2,1,1)
        -block dim = (128,1,1)
        -accelsim tracer version = 3

        %s"""
              .formatted(NAMES.get(seq % NAMES.size()), 70 + seq, warps));
    }
    ArrayNode steps = Cli.JSON.createArrayNode();
    place(steps.addObject(), 5)
        .put("traced", true)
        .put("first_kernel_id", 70)
        .put("end_kernel_id", 70 + KERNELS);
    write(folder.resolve("traced/trace_steps.json"), steps);
    return folder;
  }

  static Path write(Path file, JsonNode content) throws IOException {
    Files.createDirectories(file.getParent());
    return Files.writeString(file, content.toPrettyString());
  }

  static JsonNode read(Path file) throws IOException {
    return Cli.JSON.readTree(file.toFile());
  }

  static void edit(Path file, Consumer<JsonNode> change) throws IOException {
    JsonNode content = read(file);
    change.accept(content);
    write(file, content);
  }
}
