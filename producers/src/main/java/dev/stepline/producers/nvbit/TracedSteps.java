package dev.stepline.producers.nvbit;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.TracedStep;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Reads {@code trace_steps.json}, which says which launches belong to which step. */
final class TracedSteps {
  static final String FILE = "trace_steps.json";

  private TracedSteps() {}

  /** It lies in the tracer's folder, or beside one that is named traces. */
  static Path fileOf(Path folder) {
    Path file = folder.resolve(FILE);
    Path whole = folder.toAbsolutePath().normalize();
    return !Files.exists(file) && whole.endsWith("traces") ? whole.resolveSibling(FILE) : file;
  }

  /** Empty without that file. */
  static List<TracedStep> of(Path folder) {
    Path file = fileOf(folder);
    try {
      return Files.exists(file) ? read(file) : List.of();
    } catch (JsonProcessingException e) {
      throw new BadInputException(
          file
              + ": it is not a JSON list of step records: "
              + Text.shorten(e.getOriginalMessage(), 120),
          e);
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(file, e);
    }
  }

  private static List<TracedStep> read(Path file) throws IOException {
    List<TracedStep> steps = new ArrayList<>();
    try (InputStream in = Files.newInputStream(file);
        MappingIterator<JsonNode> records =
            new ObjectMapper().readerFor(JsonNode.class).readValues(in)) {
      while (records.hasNextValue()) {
        JsonNode record = records.nextValue();
        if (record.path("traced").asBoolean(true)) {
          steps.add(
              new TracedStep(
                  whole(record, "step"),
                  whole(record, "first_kernel_id"),
                  whole(record, "end_kernel_id")));
        }
        if (steps.size() > Batches.MOST_TRACED_LAUNCHES) {
          throw Limits.exceeded("it has", Batches.MOST_TRACED_LAUNCHES, "traced steps");
        }
      }
    }
    steps.sort(Comparator.comparing(TracedStep::getStep));
    TracedStep before = new TracedStep(-1L, 0L, 0L);
    for (TracedStep step : steps) {
      if (step.getStep() == before.getStep()
          || step.getFirstKernelId() < before.getEndKernelId()
          || step.getEndKernelId() < step.getFirstKernelId()) {
        throw new BadInputException(
            "step "
                + step.getStep()
                + " comes twice, or its kernel ids run backwards or overlap another step's");
      }
      before = step;
    }
    return steps;
  }

  private static long whole(JsonNode record, String field) {
    JsonNode value = record.path(field);
    if (!value.isIntegralNumber() || !value.canConvertToLong() || value.asLong() < 0) {
      throw new BadInputException("a traced step's record has no whole number for " + field);
    }
    return value.asLong();
  }
}
