package dev.stepline.producers.files;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.producers.link.LinkFileReader;
import dev.stepline.producers.nsys.NsysExportReader;
import dev.stepline.producers.nsys.NsysReportReader;
import dev.stepline.producers.recording.EventFileReader;
import dev.stepline.producers.smi.SmiLogReader;
import dev.stepline.producers.spool.Spool;
import dev.stepline.producers.table.CsvStepTableReader;
import dev.stepline.producers.table.JsonStepTableReader;
import dev.stepline.producers.torch.TorchTraceReader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;

/** One file that has been read. */
record ReadFile(Path path, String name, String format, FileContents contents) {
  boolean isTrace() {
    return contents.workers().stream().anyMatch(Worker::fromTrace);
  }

  /** A worker whose profiler recorded nothing still has these; a front end has neither. */
  boolean isRankWithSteps() {
    return contents.workers().stream()
        .anyMatch(worker -> worker.rank() != null && worker.steps().size() > 0);
  }

  ReadFile named(String other) {
    return new ReadFile(path, other, format, contents);
  }

  boolean hasGpuWork() {
    return contents.workers().stream().anyMatch(worker -> worker.work() != null);
  }

  /** Reads a file of any kind. Every failure is a {@link BadInputException} that names it. */
  static ReadFile read(Path path, ImportOptions options, Spool spool, Progress progress) {
    List<FormatReader> readers =
        List.of(
            new LinkFileReader(),
            new EventFileReader(),
            new NsysExportReader(),
            new JsonStepTableReader(),
            new TorchTraceReader(),
            new CsvStepTableReader(),
            new SmiLogReader(options.smiColumns()),
            new NsysReportReader());
    try (InputFile file = new InputFile(path, progress)) {
      if (file.head().isBlank()) {
        // In a folder, an empty trace is a rank that has not been written yet.
        throw file.name().matches("(?i).*\\.(json|gz|sqlite|nsys-rep)")
            ? new BadInputException("the file is empty")
            : new WrongKindException("the file is empty");
      }
      FormatReader reader =
          readers.stream()
              .filter(candidate -> candidate.recognises(file))
              .findFirst()
              .orElseThrow(
                  () ->
                      new WrongKindException(
                          "not a torch.profiler trace, an Nsight Systems export, a step table, an nvidia-smi log, an NVBit tracer's output, or a file of Stepline's plugin or agent"));
      FileContents contents = new FileContents(options, spool);
      reader.read(file, contents);
      return new ReadFile(path, file.name(), reader.format(), contents);
    } catch (WrongKindException e) {
      throw new WrongKindException(path + ": " + e.getMessage());
    } catch (IOException | UncheckedIOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }
}
