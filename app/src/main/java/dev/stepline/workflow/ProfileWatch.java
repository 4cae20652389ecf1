package dev.stepline.workflow;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.stepline.producers.nvml.GpuSampler;
import dev.stepline.producers.nvml.Nvml;
import dev.stepline.producers.profile.ClockWriter;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.GpuSample;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import org.jspecify.annotations.Nullable;

/** Follows a running stage: its progress, its GPU's clocks, and the room left on the disk. */
final class ProfileWatch implements Runnable, AutoCloseable {
  private static final long LEAST_FREE_BYTES = 100_000_000;
  private static final int POLLS_PER_LOOK = 5;

  private final Path folder;
  private final Progress.Task task;
  private final @Nullable GpuSampler sampler;
  private final ClockWriter clocks = new ClockWriter();
  private @Nullable String gpuUuid;
  private long polls;

  /** It closes the task and the sampler. */
  ProfileWatch(Path folder, Progress.Task task, @Nullable GpuSampler sampler) {
    this.folder = folder;
    this.task = task;
    this.sampler = sampler;
  }

  /** Null where there is no driver, and then a stage has no clocks. */
  static @Nullable GpuSampler hostSampler() {
    try {
      return Nvml.open(Nvml.LIBRARY);
    } catch (BadInputException e) {
      return null;
    }
  }

  @Override
  public void run() {
    if (polls++ % POLLS_PER_LOOK == 0) {
      look();
    }
    if (sampler != null && gpuUuid != null) {
      long timeNs = ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now());
      GpuSample sample = sampler.sample(gpuUuid, timeNs);
      if (sample != null) {
        clocks.add(sample);
      }
    }
  }

  private void look() {
    Path file = folder.resolve("progress.json");
    JsonNode progress = Files.exists(file) ? JsonFiles.read(file) : MissingNode.getInstance();
    gpuUuid = progress.path("gpu_uuid").textValue();
    task.reach(progress.path("done").asLong());
    // The tracer takes no notice of a failed write, and would go on for hours.
    if (ProfileTools.freeBytes(folder) < LEAST_FREE_BYTES) {
      throw new BadInputException("the disk of " + folder + " is nearly full");
    }
  }

  @Override
  public void close() {
    task.close();
    if (sampler != null) {
      sampler.close();
    }
    clocks.writeIn(folder);
  }
}
