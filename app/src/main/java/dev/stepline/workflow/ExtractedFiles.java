package dev.stepline.workflow;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.yardstick.SoloResult;
import dev.stepline.analysis.yardstick.SoloTable;
import dev.stepline.analysis.yardstick.SoloTimes;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.producers.ncu.NcuCsv;
import dev.stepline.producers.solo.SoloTrace;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Spread;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Gathers results from sweeps, traces and the CSVs of Nsight Compute. */
final class ExtractedFiles {
  private static final Pattern READABLE =
      Pattern.compile("(?i)[^.].*\\.(json|csv|log|txt)(\\.gz)?");
  private static final int MOST_DEPTH = 4;

  private final @Nullable String gpu;
  private final @Nullable SweepCase givenCase;
  private final Progress progress;
  private final List<SoloResult> results = new ArrayList<>();
  private final List<SoloTable.Skipped> skipped = new ArrayList<>();
  private final Set<String> notices = new LinkedHashSet<>();
  private final Set<Path> seen = new HashSet<>();
  private long otherFiles;
  private long lostIterations;
  private boolean usedGivenCase;

  private record Described(SweepCase sweepCase, @Nullable Machine machine, boolean flushed) {}

  ExtractedFiles(@Nullable String gpu, @Nullable SweepCase givenCase, Progress progress) {
    this.gpu = gpu;
    this.givenCase = givenCase;
    this.progress = progress;
  }

  void addAll(List<Path> inputs) {
    for (Path input : inputs) {
      if (!Files.isDirectory(input)) {
        addFile(input, null, progress);
      } else if (!addFolder(input, 0)) {
        throw new BadInputException(
            input + ": it holds no sweep, Chrome trace or CSV of Nsight Compute");
      }
    }
    if (givenCase != null && !usedGivenCase) {
      throw new BadInputException("--case is for a CSV of Nsight Compute, and there is none");
    }
  }

  /** Whether it held anything. */
  private boolean addFolder(Path folder, int depth) {
    boolean isSweep = SweepFolder.isOne(folder);
    if (isSweep && seen.add(folder.toAbsolutePath().normalize())) {
      addSweep(new SweepFolder(folder));
    }
    List<Path> entries;
    try (Stream<Path> listed = Files.list(folder)) {
      entries = listed.sorted().toList();
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
    boolean found = isSweep;
    for (Path entry : entries) {
      String name = String.valueOf(entry.getFileName());
      if (Files.isDirectory(entry)) {
        found |=
            !isSweep && depth < MOST_DEPTH && !name.startsWith(".") && addFolder(entry, depth + 1);
      } else if (READABLE.matcher(name).matches() && (!isSweep || name.endsWith(".csv"))) {
        try {
          addFile(entry, null, progress);
          found = true;
        } catch (WrongKindException e) {
          otherFiles += isSweep ? 0 : 1;
        }
      }
    }
    return found;
  }

  private void addSweep(SweepFolder sweep) {
    List<CaseResult> outcomes = sweep.results();
    try (Progress.Task task = progress.start("Reading traces", outcomes.size())) {
      long done = 0;
      for (CaseResult outcome : outcomes) {
        SweepCase each = outcome.sweepCase();
        if (outcome.status() == CaseResult.Status.MEASURED) {
          addFile(
              sweep.trace(each),
              new Described(each, outcome.machine(), outcome.timing().flushCache()),
              Progress.NONE);
        } else {
          skipped.add(
              new SoloTable.Skipped(
                  each.id(), outcome.status().name().toLowerCase(Locale.ROOT), outcome.reason()));
        }
        task.reach(++done);
      }
    }
  }

  private void addFile(Path path, @Nullable Described described, Progress shown) {
    if (seen.contains(path.toAbsolutePath().normalize())) {
      return;
    }
    try (InputFile file = new InputFile(path, shown)) {
      if (described != null || SoloTrace.isOne(file)) {
        SoloTrace trace = SoloTrace.read(file, SweepFolder.ITERATION);
        addTrace(
            file.name(),
            trace,
            described != null || trace.iterations().isEmpty() ? described : describedIn(path));
      } else {
        results.addAll(NcuResults.of(file.name(), NcuCsv.read(file), gpu, givenCase, notices::add));
        usedGivenCase = true;
      }
      seen.add(path.toAbsolutePath().normalize());
    } catch (WrongKindException e) {
      throw new WrongKindException(
          path + ": not a Chrome trace, and not a CSV of Nsight Compute (ncu --csv)");
    } catch (IOException | UncheckedIOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }

  private void addTrace(String name, SoloTrace trace, @Nullable Described described) {
    if (described == null) {
      List<SoloResult> kernels =
          SoloTimes.byKernel(name, trace.gpu() != null ? trace.gpu() : gpu, trace.work());
      results.addAll(kernels);
      if (kernels.isEmpty()) {
        skipped.add(
            new SoloTable.Skipped(
                name, "no_kernels", "the trace has no kernel, and no case of a sweep"));
      }
      return;
    }
    Machine machine = described.machine();
    if (machine == null || trace.iterations().isEmpty()) {
      throw new BadInputException("it lacks the machine or the iterations that a sweep records");
    }
    SoloResult result =
        machine.isCpu()
            ? onCpu(name, trace, described)
            : SoloTimes.ofCase(
                name,
                described.sweepCase(),
                machine,
                described.flushed(),
                trace.iterations().stream().map(SoloTrace.Iteration::work).toList());
    if (result == null) {
      skipped.add(
          new SoloTable.Skipped(
              described.sweepCase().id(),
              "no_kernels",
              "the profiler recorded no iteration whole"));
    } else {
      results.add(result);
      lostIterations += trace.iterations().size() - result.timeNs().samples();
    }
  }

  private static @Nullable SoloResult onCpu(String name, SoloTrace trace, Described described) {
    double[] timesNs =
        trace.iterations().stream()
            .mapToDouble(each -> (double) each.hostNs())
            .filter(ns -> ns > 0)
            .toArray();
    return timesNs.length == 0
        ? null
        : new SoloResult(
            SoloResult.Source.SWEEP,
            name,
            described.sweepCase(),
            described.machine(),
            described.flushed(),
            Spread.of(timesNs),
            null,
            null,
            Map.of());
  }

  /** What a trace that was taken out of its sweep says of itself. A pipe cannot be read twice. */
  private static @Nullable Described describedIn(Path path) throws IOException {
    if (!Files.isRegularFile(path)) {
      throw new BadInputException("a sweep's trace must be a file, not a pipe");
    }
    JsonMapper mapper = new JsonMapper();
    try (InputFile file = new InputFile(path, Progress.NONE);
        JsonParser json = mapper.createParser(file.open())) {
      json.nextToken();
      for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
        if (json.nextToken() == JsonToken.START_OBJECT && field.equals(SweepFolder.TRACE_FIELD)) {
          JsonNode own = mapper.readTree(json);
          return new Described(
              CaseJson.readCase(own),
              CaseJson.readMachine(own.path("machine")),
              CaseJson.readTiming(own).flushCache());
        }
        json.skipChildren();
      }
    }
    return null;
  }

  List<SoloResult> results() {
    return results;
  }

  List<SoloTable.Skipped> skipped() {
    return skipped;
  }

  List<String> notices() {
    List<String> all = new ArrayList<>(notices);
    if (otherFiles > 0) {
      all.add("Left out: " + Text.count(otherFiles, "file") + " of another kind.");
    }
    if (lostIterations > 0) {
      all.add(
          "Left out: "
              + Text.count(lostIterations, "iteration")
              + " whose kernels the profiler lost.");
    }
    return all;
  }
}
