package dev.stepline.connectors.result;

import dev.stepline.schemas.Geometry;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.InstructionCounts;
import dev.stepline.schemas.avro.MemoryTraffic;
import dev.stepline.schemas.avro.TimedKernel;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.TracedLaunch;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The fields of {@code instructions --json}, and the page's part of them. */
public final class InstructionsJson {
  private static final int MOST_ON_PAGE = 2000;

  private InstructionsJson() {}

  public static void writeFields(JsonOut json, RunResult result) {
    TracedKernels traced = result.traced();
    json.field("run", result.run().getName())
        .field("simulated", result.run().getSimulated())
        .field("instructions", traced.instructions())
        .field("traced_timing_used", false);
    json.name("kernels").objects(traced.kernels(), kernel -> writeKernel(json, kernel));
    json.name("cut")
        .objects(
            traced.inState(TraceState.CUT),
            launch -> writeLaunch(json, launch, launch.getLaunch().getReason()));
    json.name("unsure")
        .objects(
            traced.inState(TraceState.UNSURE),
            launch -> writeLaunch(json, launch, launch.getLaunch().getReason()));
    json.name("steps")
        .objects(
            traced.steps(),
            step ->
                json.field("rank", step.getRank())
                    .field("step", step.getStep())
                    .field("traced", step.getTraced())
                    .field("timed", step.getTimed())
                    .field("matched", step.getMatched()));
    json.name("unmatched_traced")
        .objects(traced.withoutTwin(), launch -> writeLaunch(json, launch, launch.getMismatch()));
    json.name("unmatched_timed")
        .objects(
            traced.unmatched(),
            each -> {
              TimedKernel kernel = each.getKernel();
              json.field("rank", each.getRank())
                  .field("step", kernel.getStep())
                  .field("seq", kernel.getSeq());
              writeIdentity(json, kernel.getName(), kernel.getGeometry())
                  .field("reason", each.getReason());
            });
    json.field("notices", result.notices());
  }

  public static void writeForPage(JsonOut json, TracedKernels traced) {
    List<InstructionSums> kernels = traced.kernels();
    json.field("traced_kernels", kernels.size());
    json.name("instructions")
        .objects(
            kernels.stream().limit(MOST_ON_PAGE).toList(), kernel -> writeKernel(json, kernel));
  }

  /** Writes {@code name}, {@code grid} and {@code block}. */
  public static JsonOut writeIdentity(JsonOut json, String name, @Nullable String geometry) {
    Geometry sizes = Geometry.of(geometry);
    return json.field("name", name)
        .field("grid", sizes == null ? null : sizes.grid())
        .field("block", sizes == null ? null : sizes.block());
  }

  private static void writeLaunch(JsonOut json, TracedKernel kernel, @Nullable String reason) {
    TracedLaunch launch = kernel.getLaunch();
    json.field("rank", kernel.getRank())
        .field("step", kernel.getStep())
        .field("kernel_id", launch.getKernelId());
    writeIdentity(json, launch.getName(), launch.getGeometry())
        .field("file", launch.getFile())
        .field("reason", reason);
  }

  private static void writeKernel(JsonOut json, InstructionSums kernel) {
    TracedLaunch launch = kernel.first().getLaunch();
    InstructionCounts counts = kernel.counts();
    json.field("rank", kernel.first().getRank());
    writeIdentity(json, kernel.name(), launch.getGeometry())
        .field("traced_name", launch.getName())
        .field("launches", kernel.launches())
        .field("memory_only", launch.getMemoryOnly())
        .field("registers", launch.getRegisters())
        .field("instructions", counts.getInstructions())
        .field("tensor_instructions", kernel.tensorInstructions())
        .field("tensor_share", kernel.tensorShare())
        .field("active_lanes_per_warp", kernel.activeLanesPerWarp())
        .field("sectors", counts.getSectors())
        .field("sectors_per_request", kernel.sectorsPerRequest())
        .field("least_sectors_per_request", kernel.leastSectorsPerRequest())
        .field("worst_access", kernel.worstAccess())
        .field("bank_conflicts", counts.getBankConflicts())
        .field("spill_share", kernel.spillShare());
    writeTraffic(json, "global", counts.getGlobal());
    writeTraffic(json, "shared", counts.getShared());
    writeTraffic(json, "local", counts.getLocal());
    json.field("has_unaddressed_traffic", kernel.hasUnaddressedTraffic())
        .field("timed_launches", kernel.timedLaunches())
        .field("duration_ns", kernel.durationNs())
        .field("bytes_per_second", kernel.bytesPerSecond())
        .field("time_share", kernel.timeShare());
    json.name("opcodes")
        .object(
            () ->
                kernel.opcodes().forEach(opcode -> json.field(opcode.getKey(), opcode.getValue())));
  }

  private static void writeTraffic(JsonOut json, String space, MemoryTraffic traffic) {
    json.name(space)
        .object(
            () ->
                json.field("requests", traffic.getRequests())
                    .field("read_bytes", traffic.getReadBytes())
                    .field("written_bytes", traffic.getWrittenBytes()));
  }
}
