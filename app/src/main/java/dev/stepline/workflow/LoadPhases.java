package dev.stepline.workflow;

import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.LoadSearch;
import dev.stepline.producers.load.LoadClient;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestRecord;
import java.util.ArrayList;
import java.util.List;

/** Runs a plan's phases, or its search's trials, and keeps the requests. */
final class LoadPhases implements AutoCloseable {

  /** A shorter trial would be mostly its start and its end, and no queue could build in it. */
  private static final int LEAST_TRIAL_ROUNDS = 3;

  private static final int LEAST_TRIAL_SECONDS = 10;

  private final LoadJob job;
  private final Progress progress;
  private final Sequence<RequestRecord> requests;
  private final LoadClient client;
  private final List<LoadPhase> begun = new ArrayList<>();

  /** It reads the user's prompts, and does not touch the server yet. */
  LoadPhases(LoadJob job, Spool spool, Progress progress) {
    this.job = job;
    this.progress = progress;
    requests = spool.sequence(RequestRecord.class);
    client = new LoadClient(job.target(), job.client(), job.plan().phases(), requests::add);
  }

  LoadClient client() {
    return client;
  }

  /** In the order of their ends. */
  Sequence<RequestRecord> requests() {
    return requests;
  }

  LoadFigures run() {
    Double searchUpTo = job.plan().searchUpTo();
    if (searchUpTo != null) {
      search(job.plan().phases().get(0), searchUpTo);
    } else {
      for (LoadPhase phase : job.plan().phases()) {
        if (begun.isEmpty() || !client.isStopped()) {
          begun.add(client.run(phase, progress));
        }
      }
    }
    return figures();
  }

  private void search(LoadPhase first, double most) {
    LoadSearch search =
        new LoadSearch(
            first,
            first.getRatePerSecond() == null ? Math.min(most, client.mostConnections()) : most);
    Double level = LoadFigures.levelOf(first);
    while (level != null) {
      begun.add(client.run(trial(first, level), progress));
      LoadFigures figures = figures();
      boolean passed =
          LoadSearch.canTakeMore(figures.test().getSla(), figures.phases().get(begun.size() - 1));
      level = client.isStopped() ? null : search.after(level, passed);
    }
  }

  private LoadPhase trial(LoadPhase first, double level) {
    double least =
        level
            * (first.getRatePerSecond() == null
                ? Math.max(LEAST_TRIAL_ROUNDS, first.getTurns())
                : LEAST_TRIAL_SECONDS);
    return LoadPhase.newBuilder(LoadPlan.at(first, level))
        .setRequests((int) Math.min(LoadPlan.MOST_REQUESTS, Math.max(first.getRequests(), least)))
        .setWarmUpRequests(begun.isEmpty() ? first.getWarmUpRequests() : 0)
        .build();
  }

  private LoadFigures figures() {
    LoadTarget target = job.target();
    return LoadFigures.of(
        LoadTest.newBuilder()
            .setModel(target.model())
            .setBackend(target.backend().id())
            .setLabel(target.label())
            .setUrl(target.url().toString())
            .setScenario(job.plan().scenario())
            .setPhases(List.copyOf(begun))
            .setSla(job.plan().enforcedSla())
            .setSearch(job.plan().searchUpTo() != null)
            .setPrices(job.prices())
            .setSeed(job.client().seed())
            .setFixedOutput(client.fixesOutput())
            .setRepeatedPrompts(job.client().repeatPrompts())
            .setInterrupted(client.isStopped())
            .build(),
        requests);
  }

  @Override
  public void close() {
    client.close();
  }
}
