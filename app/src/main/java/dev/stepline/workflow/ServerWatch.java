package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.diagnosis.ServerSide;
import dev.stepline.analysis.efficiency.Model;
import dev.stepline.analysis.efficiency.NotUnderstoodException;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.ServerFigures;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Watches a server during a load test. What the user has named must be there when it starts; any
 * other part that is missing only gives a reason why it was not checked.
 */
final class ServerWatch implements AutoCloseable {
  /** With fewer of the requests in its steps, a run is only one replica of the server. */
  private static final double LEAST_JOINED_SHARE = 0.9;

  private final WatchOptions options;
  private final Consumer<String> messages;
  private final @Nullable ServerRun run;
  private @Nullable Model model;
  private @Nullable LocalGpus gpus;
  private @Nullable MetricsWatch metrics;
  private String whyNoModel = "it needs the model's config.json: give --config";
  private String whyNoGpus = "";
  private String whyNoMetrics = "";

  ServerWatch(
      WatchOptions options, @Nullable KafkaAccess kafka, S3Options s3, Consumer<String> messages) {
    this.options = options;
    this.messages = messages;
    run = options.join() == null ? null : new ServerRun(options.join(), kafka, s3);
    Path config = options.modelConfig();
    try {
      model =
          config == null
              ? null
              : ModelConfigFile.read(
                  config, json -> new Model(json, options.hardware().weightBits()));
    } catch (NotUnderstoodException e) {
      whyNoModel = config + ": " + e.getMessage();
    }
  }

  /** Call it just before the first request. */
  void start(LoadTarget target) {
    try {
      gpus = options.deep() ? new LocalGpus(options.gpus(), target.url(), messages) : null;
    } catch (BadInputException e) {
      if (!options.gpus().isEmpty()) {
        throw e;
      }
      whyNoGpus = BadInputException.describe(e);
    }
    try {
      metrics = new MetricsWatch(target, messages);
    } catch (BadInputException e) {
      whyNoMetrics = requireNonNullElse(e.getMessage(), "");
    }
  }

  /** Adds the server's figures and its GPUs' samples to the test's events. */
  void finish(
      LoadFigures test,
      Iterable<RequestRecord> requests,
      RunEvents events,
      Spool spool,
      BooleanSupplier stopped) {
    ServerSide side = new ServerSide(test);
    LocalGpus.Readings readings = stopGpus();
    if (metrics == null) {
      side.figures().setWhyNoMetrics(whyNoMetrics);
    } else {
      side.addScrapes(metrics.stop());
    }
    ServerRun.Joined joined = join(side, test, requests, stopped);
    if (joined != null && joined.run().run().getSimulated()) {
      events.details().setSimulated(true);
    }
    if (options.deep()) {
      boolean settled = readings != null && readings.note() == null;
      LocalGpus.Readings ofRun = settled || joined == null ? null : readingsOf(joined);
      addDeep(side, ofRun != null ? ofRun : readings, events, spool);
    }
    ServerFigures figures = side.figures().setDeep(options.deep()).build();
    events.details().setServer(figures).getNotices().addAll(figures.getNotes());
  }

  private LocalGpus.@Nullable Readings stopGpus() {
    try {
      return gpus == null ? null : gpus.stop();
    } catch (BadInputException e) {
      whyNoGpus = BadInputException.describe(e);
      return null;
    }
  }

  private ServerRun.@Nullable Joined join(
      ServerSide side,
      LoadFigures test,
      Iterable<RequestRecord> requests,
      BooleanSupplier stopped) {
    if (run == null) {
      return null;
    }
    try {
      if (test.all().succeeded() == 0) {
        throw new BadInputException("no request succeeded");
      }
      ServerRun.Joined joined = run.await(test, requests, stopped, messages);
      side.addJoin(joined.join());
      return joined;
    } catch (BadInputException e) {
      side.figures()
          .setWhyNoJoin(BadInputException.describe(e))
          .getNotes()
          .add(
              "The test is not joined to the server's run: " + BadInputException.describe(e) + ".");
      return null;
    }
  }

  /** The agent's samples, on the client's clock; null unless they are of all the server's GPUs. */
  private LocalGpus.@Nullable Readings readingsOf(ServerRun.Joined joined) {
    JoinFigures found = joined.join().figures();
    Map<String, Map<String, Long>> facts = new LinkedHashMap<>();
    joined
        .run()
        .run()
        .getDevices()
        .forEach(device -> facts.put(device.getUuid(), device.getProperties()));
    if (found.getJoinedRequests() < LEAST_JOINED_SHARE * found.getRequests()) {
      whyNoGpus =
          "the run "
              + found.getRun()
              + " served only some of the requests, so its GPUs are not all of the server's";
      return null;
    } else if (facts.isEmpty()
        || !joined.samples().stream()
            .map(GpuSample::getUuid)
            .collect(Collectors.toSet())
            .containsAll(facts.keySet())) {
      whyNoGpus += ", and the run " + found.getRun() + " lacks samples of its GPUs";
      return null;
    }
    joined
        .samples()
        .forEach(
            sample ->
                sample.setTimeNs(requireNonNull(sample.getTimeNs()) - joined.join().aheadNs()));
    return new LocalGpus.Readings(facts, joined.samples(), null);
  }

  private void addDeep(
      ServerSide side, LocalGpus.@Nullable Readings readings, RunEvents events, Spool spool) {
    if (readings == null) {
      side.figures().setWhyNoGpus(whyNoGpus);
    } else {
      Map<String, Sequence<GpuSample>> byGpu = new LinkedHashMap<>();
      readings.facts().keySet().forEach(uuid -> byGpu.put(uuid, spool.sequence(GpuSample.class)));
      for (GpuSample sample : readings.samples()) {
        Sequence<GpuSample> own = byGpu.get(sample.getUuid());
        if (own != null && side.isNear(requireNonNull(sample.getTimeNs()))) {
          own.add(sample);
        }
      }
      side.addGpus(
          readings.facts(), List.<Iterable<GpuSample>>copyOf(byGpu.values()), options.usdPerKwh());
      int source = 0;
      for (Sequence<GpuSample> own : byGpu.values()) {
        events.addSamples(source++, own);
      }
      Stream.ofNullable(readings.note()).forEach(side.figures().getNotes()::add);
    }
    if (model == null) {
      side.figures().setWhyNoRoofline(whyNoModel);
    } else {
      side.addModel(model, options.hardware());
      side.figures()
          .getNotes()
          .add(
              "The model's size comes from "
                  + Text.shorten(String.valueOf(options.modelConfig()), 300)
                  + ". If the server quantises as it loads, give --weight-bits or --kv-bits.");
    }
  }

  @Override
  public void close() {
    Stream.ofNullable(gpus).forEach(LocalGpus::close);
    Stream.ofNullable(metrics).forEach(MetricsWatch::close);
  }
}
