package dev.stepline.connectors.web;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.report.RunJson;
import dev.stepline.connectors.report.Span;
import dev.stepline.connectors.report.StepDetail;
import dev.stepline.connectors.simulation.SimulationJson;
import dev.stepline.connectors.sink.TimelineSink;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.Seal;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The routes under {@code /api/runs}. */
public final class Api {
  private static final Pattern ROUTE =
      Pattern.compile(
          "/api/runs/([^/]+)(?:/(summary|chart|layers|perfetto|simulation|steps)|/steps/(-?\\d{1,18}))?");
  private static final long MOST_CACHE_BYTES = 384L << 20;
  private static final Duration USUAL_PATIENCE = Duration.ofSeconds(1);
  private static final int USUAL_BUCKETS = 600;
  private static final int MOST_BUCKETS = 4000;

  private final Storage root;
  private final Supplier<List<Finding>> latestFindings;
  private final Duration patience;
  private final SegmentCache cache;
  private final RunList runs;

  public Api(Storage root, Supplier<List<Finding>> latestFindings) {
    this(
        root,
        latestFindings,
        Math.min(MOST_CACHE_BYTES, Runtime.getRuntime().maxMemory() / 4),
        USUAL_PATIENCE);
  }

  /** A request reads for about as long as its patience, and then says how much is still to come. */
  public Api(
      Storage root, Supplier<List<Finding>> latestFindings, long cacheBytes, Duration patience) {
    this.root = root;
    this.latestFindings = latestFindings;
    this.patience = patience;
    this.cache = new SegmentCache(cacheBytes);
    this.runs = new RunList(root);
  }

  Reply answer(URI uri) throws IOException {
    String raw = uri.getRawQuery();
    if (uri.getPath().equals("/api/runs")) {
      return Reply.json(
          json -> runs.writeFields(json, latestFindings.get(), new Patience(patience)));
    }
    Matcher route = ROUTE.matcher(uri.getPath());
    if (!route.matches()) {
      throw Refusal.notFound("there is no such route");
    }
    String id = route.group(1);
    List<Segment> segments = RunList.isId(id) ? Segment.allAt(root.child(id)) : List.of();
    RunView run = new RunView(segments, cache);
    if (route.group(2) == null && route.group(3) == null) {
      return run(id, run, new Query(raw, List.of("at_ns")).number("at_ns"));
    } else if (segments.isEmpty()) {
      throw noRun(id);
    }
    return switch (requireNonNullElse(route.group(2), "")) {
      case "summary" -> summary(run, new Query(raw, List.of("at_ns")));
      case "chart" -> chart(run, new Query(raw, withRange(List.of("buckets"))));
      case "layers" -> layers(run, new Query(raw, withRange(List.of("limit"))));
      case "steps" -> steps(run, new Query(raw, withRange(StepListJson.PARAMETERS)));
      case "simulation" ->
          Reply.json(json -> SimulationJson.writeForPage(json, run.latest().folder()));
      case "perfetto" -> new TraceExport(run, new Query(raw, TraceExport.PARAMETERS)).reply();
      default -> step(run, Long.parseLong(route.group(3)));
    };
  }

  private static List<String> withRange(List<String> others) {
    return Stream.concat(Selection.PARAMETERS.stream(), others.stream()).toList();
  }

  private static Refusal noRun(String id) {
    return Refusal.notFound("nothing is stored of a run '" + Text.shorten(id, 100) + "'");
  }

  private Reply run(String id, RunView run, @Nullable Long atNs) {
    List<Finding> fresh =
        latestFindings.get().stream()
            .filter(finding -> TimelineSink.folderName(finding.getRunId()).equals(id))
            .toList();
    if (run.segments().isEmpty() && fresh.isEmpty()) {
      throw noRun(id);
    } else if (run.segments().isEmpty()) {
      return Reply.json(
          json ->
              RunJson.writeFields(
                  json.field("id", id).field("segments", 0),
                  unstored(fresh.get(0)),
                  fresh,
                  true,
                  Span.EMPTY));
    }
    Seal seal = cache.summary(run.latest()).seal();
    KnownFindings findings = new KnownFindings(run);
    if (atNs != null) {
      findings.addThoseAt(atNs);
    }
    findings.addHeard(fresh);
    return Reply.json(
        json -> {
          json.field("id", id)
              .field("segments", run.latest().isOfSeries() ? run.segments().size() : null);
          RunJson.writeFields(json, seal, findings.list(), run.isTimed(), run.extent());
        });
  }

  /** What a finding tells of a run that has no segment yet. */
  private static Seal unstored(Finding finding) {
    RunRecord run =
        RunRecord.newBuilder()
            .setRunId(finding.getRunId())
            .setName(finding.getRunName())
            .setSimulated(finding.getSimulated())
            .setStreams(List.of())
            .setSettings(RunSettings.newBuilder().setMode(CorrectionMode.NONE).build())
            .build();
    return new Seal(run, null, false, 0L, Map.of(), List.of(), List.of());
  }

  private Reply summary(RunView run, Query query) {
    return Reply.json(
        cache.summary(run.at(requireNonNullElse(query.number("at_ns"), Long.MAX_VALUE))).json());
  }

  private Reply chart(RunView run, Query query) {
    int buckets = query.count("buckets", USUAL_BUCKETS, 1, MOST_BUCKETS);
    return Reply.json(
        json ->
            ChartJson.writeFields(
                json, new Selection(run, query, new Patience(patience)), buckets));
  }

  private Reply layers(RunView run, Query query) {
    int limit = query.count("limit", LayerListJson.USUAL_STEPS, 2, LayerListJson.MOST_STEPS);
    return Reply.json(
        json ->
            LayerListJson.writeFields(
                json, new Selection(run, query, new Patience(patience)), limit));
  }

  private Reply steps(RunView run, Query query) {
    StepListJson list = new StepListJson(query);
    return Reply.json(
        json -> list.writeFields(json, new Selection(run, query, new Patience(patience))));
  }

  private Reply step(RunView run, long number) {
    RunView.Found found = run.nearest(number, true);
    if (found == null || found.step() != number) {
      throw Refusal.notFound("step " + number + " is not stored");
    }
    StepDetail detail = new StepDetail();
    cache.index(found.segment()).forSteps(Span.of(number), detail::add, unattributed -> {});
    RunView.Found previous = run.nearest(number - 1, false);
    RunView.Found next = run.nearest(number + 1, true);
    return Reply.json(
        json -> {
          detail.writeFields(json);
          json.field("previous_step", previous == null ? null : previous.step())
              .field("next_step", next == null ? null : next.step());
        });
  }
}
