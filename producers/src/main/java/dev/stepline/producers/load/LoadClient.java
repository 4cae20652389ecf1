package dev.stepline.producers.load;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.RequestRecord;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Puts phases of load on one server, and gives a record of every request. */
public final class LoadClient implements AutoCloseable {

  public static final int MOST_IN_FLIGHT = 10_000;
  public static final int MOST_TOKENS = 2_000_000;

  private static final int MOST_DETAIL_CHARS = 200;

  /** The address, the key or the model is wrong, so no load can succeed. */
  private static final Set<Integer> HOPELESS = Set.of(301, 302, 303, 307, 308, 401, 403, 404, 405);

  /** About what the tag, the question and a chat template take. */
  private static final int USUAL_FRAME_TOKENS = 50;

  private static final double USUAL_TOKENS_PER_WORD = 1.1;

  private final LoadTarget target;
  private final ClientOptions options;
  private final Consumer<RequestRecord> records;
  private final RequestBodies bodies;
  private final MadePrompts made;

  /** Apart, so that how long warming up takes does not change the measured prompts. */
  private final MadePrompts madeForWarmUp;

  private final Map<String, PromptFile> files = new HashMap<>();
  private final Map<String, Integer> wordsForSize = new HashMap<>();
  private final Set<String> notices = new LinkedHashSet<>();
  private final String idPrefix;
  private final ConnectionPool pool;
  private final int mostConnections = Math.min(MOST_IN_FLIGHT, ConnectionPool.mostConnections());
  private long calls;
  private int phaseIndex = -1;

  /** Reads the phases' files. It does not touch the server yet. */
  public LoadClient(
      LoadTarget target,
      ClientOptions options,
      List<LoadPhase> phases,
      Consumer<RequestRecord> records) {
    this.target = target;
    this.options = options;
    this.records = records;
    bodies = new RequestBodies(target, options);
    SecureRandom random = new SecureRandom();
    idPrefix = "sl" + HexFormat.of().toHexDigits(random.nextLong()) + "-";
    made = new MadePrompts(options.seed(), options.repeatPrompts() ? 0 : random.nextLong());
    madeForWarmUp = new MadePrompts(~options.seed(), random.nextLong());
    for (LoadPhase phase : phases) {
      int asked = Math.min(requireNonNullElse(phase.getConcurrency(), 1), phase.getRequests());
      if (asked > mostConnections) {
        throw new BadInputException(
            "a concurrency of "
                + Text.number(asked)
                + " needs more connections than the "
                + Text.number(mostConnections)
                + " that this process may open; raise ulimit -n");
      }
      if (phase.getPromptFile() != null) {
        files.computeIfAbsent(phase.getPromptFile(), name -> new PromptFile(Path.of(name)));
      }
    }
    pool = new ConnectionPool(target, options.timeout());
  }

  public void connect() {
    pool.connect();
    if (target.key().secret() != null && pool.isPlainToAnotherHost()) {
      notices.add("The key in " + target.key() + " went to another host unencrypted; use https.");
    }
  }

  /** Warms up and then measures. Returns the phase with how well the client kept up. */
  public LoadPhase run(LoadPhase phase, Progress progress) {
    phaseIndex++;
    int mostInFlight =
        Math.min(requireNonNullElse(phase.getConcurrency(), MOST_IN_FLIGHT), mostConnections);
    Integer contextWords =
        phase.getPromptTokens() == null ? null : wordsFor(phase, phase.getPromptTokens());
    if (phase.getWarmUpRequests() > 0) {
      try (Progress.Task task = progress.start("Warming up", phase.getWarmUpRequests())) {
        warmUp(
            phase.getWarmUpRequests(),
            mostInFlight,
            phase.getMaxTokens(),
            () -> madeForWarmUp.next(phase.getPrompts(), contextWords),
            task);
      }
    }
    Double rate = phase.getRatePerSecond();
    if (rate == null) {
      pool.keepOpen(Math.min(mostInFlight, phase.getRequests()));
    } else if (mostInFlight
        < Math.min(
            phase.getRequests(), requireNonNullElse(phase.getConcurrency(), MOST_IN_FLIGHT))) {
      notices.add(
          "ulimit -n allows "
              + Text.count(mostInFlight, "request")
              + " in flight; any more wait in the client.");
    }
    long[] offsetsNs =
        rate == null
            ? null
            : Arrivals.offsetsNs(
                phase.getRequests(),
                rate,
                phase.getEvenArrivals(),
                new SplittableRandom(options.seed() + phaseIndex));
    LagProbe probe = pool.startProbe();
    try (Progress.Task task =
        progress.start(Text.shorten(phase.getName(), 30), phase.getRequests())) {
      Conversations users = new Conversations(phase, contextWords, task);
      new Dispatcher(pool, phase.getRequests(), mostInFlight, offsetsNs)
          .run(users::next, users::ended, false);
    }
    LoadPhase.Builder seen = LoadPhase.newBuilder(phase);
    probe.finish(seen);
    return seen.build();
  }

  /** The measured calls of a phase. A conversation goes on before a new one starts. */
  private final class Conversations {
    private final LoadPhase phase;
    private final @Nullable Integer contextWords;
    private final Progress.Task task;
    private final Deque<Call> answered = new ArrayDeque<>();
    private long done;

    Conversations(LoadPhase phase, @Nullable Integer contextWords, Progress.Task task) {
      this.phase = phase;
      this.contextWords = contextWords;
      this.task = task;
    }

    Call next() {
      Call last = answered.poll();
      return last == null
          ? call(opening(), 1, phase.getMaxTokens())
          : call(
              last.prompt.followedBy(last.reply.content(), made.followUp()),
              last.turn + 1,
              phase.getMaxTokens());
    }

    private Prompt opening() {
      PromptFile file = files.get(phase.getPromptFile());
      if (file == null) {
        return made.next(phase.getPrompts(), contextWords);
      }
      Prompt prompt = file.next(options.repeatPrompts() ? () -> "" : made::tag);
      if (file.hasRunOut() && !options.repeatPrompts()) {
        notices.add(
            "The file's prompts ran out. Repeats open with a few random words, to miss the prefix"
                + " cache; --repeat-prompts sends them as they are.");
      }
      return prompt;
    }

    void ended(Call call) {
      if (record(call, false).getFailure() == null && call.turn < phase.getTurns()) {
        answered.add(call);
      }
      task.reach(++done);
    }
  }

  /** Sends unmeasured calls, and again if they were refused for a field that we can do without. */
  private List<RequestRecord> warmUp(
      int count, int mostInFlight, int maxTokens, Supplier<Prompt> prompts, Progress.Task task) {
    List<RequestRecord> seen = new ArrayList<>();
    List<Reply> refusals = new ArrayList<>();
    pool.keepOpen(Math.min(count, mostInFlight));
    new Dispatcher(pool, count, mostInFlight, null)
        .run(
            () -> call(prompts.get(), 1, maxTokens),
            call -> {
              RequestRecord request = record(call, true);
              seen.add(request);
              if (request.getFailure() == FailureCause.REFUSED) {
                refusals.add(call.reply);
              }
              task.reach(seen.size());
            },
            true);
    if (refusals.size() < count || phaseIndex > 0) {
      return seen;
    }
    Reply refusal = refusals.get(0);
    if (HOPELESS.contains(refusal.status())) {
      throw new BadInputException(
          target.url() + ": " + safe(refusal.detail()) + adviceOn(refusal.status()));
    }
    String field = bodies.dropFieldNamedIn(refusal.detail());
    if (field == null) {
      return seen;
    }
    notices.add("The server refuses " + field + ", so requests went without it.");
    return warmUp(count, mostInFlight, maxTokens, prompts, task);
  }

  private String adviceOn(int status) {
    if (status != 401 && status != 403) {
      return "; check --base-url and --model";
    }
    return target.key().secret() == null
        ? "; put the key in " + String.join(" or ", target.backend().keyVariables())
        : "; the key came from " + target.key();
  }

  /** Asks the server what it counts for a prompt with no context and for one with half of it. */
  private int wordsFor(LoadPhase phase, int tokens) {
    return wordsForSize.computeIfAbsent(
        phase.getPrompts() + tokens,
        unused -> {
          int probeWords = Math.max(1, tokens / 2);
          Long bare = countTokens(phase, 0);
          Long half = bare == null ? null : countTokens(phase, probeWords);
          double perWord = bare == null || half == null ? 0 : (double) (half - bare) / probeWords;
          // No tokenizer is this far from a token a word.
          boolean believable = perWord > 0.2 && perWord < 10;
          double words =
              believable
                  ? (tokens - requireNonNull(bare)) / perWord
                  : (tokens - USUAL_FRAME_TOKENS) / USUAL_TOKENS_PER_WORD;
          return (int) Math.max(0, Math.round(words));
        });
  }

  private @Nullable Long countTokens(LoadPhase phase, int words) {
    long salt = new SecureRandom().nextLong();
    // The same seed asks the same question each time, so only the context differs.
    List<RequestRecord> seen =
        warmUp(
            1,
            1,
            1,
            () -> new MadePrompts(options.seed(), salt).next(phase.getPrompts(), words),
            done -> {});
    return seen.isEmpty() ? null : seen.get(0).getPromptTokens();
  }

  private Call call(Prompt prompt, int turn, int maxTokens) {
    return new Call(idPrefix + calls++, prompt, turn, bodies.write(prompt, maxTokens));
  }

  private RequestRecord record(Call call, boolean warmUp) {
    RequestRecord.Builder request =
        RequestRecord.newBuilder()
            .setRequestId((target.url().isChat() ? "chatcmpl-" : "cmpl-") + call.id)
            .setPhase(phaseIndex)
            .setWarmUp(warmUp)
            .setPlannedNs(call.plannedNs)
            .setSentNs(call.sentNs);
    call.reply.describe(request, call.prompt, this::safe);
    RequestRecord built = request.build();
    records.accept(built);
    return built;
  }

  /** What a server said, fit to show and store. */
  private String safe(String text) {
    return Text.shorten(target.key().hideIn(target.url().hideQueryIn(text)), MOST_DETAIL_CHARS);
  }

  /** From any thread. The phase under way ends at once, with what it has. */
  public void stop() {
    pool.stop();
  }

  public boolean isStopped() {
    return pool.isStopped();
  }

  /** Whether it was an interrupt that stopped it. The thread's flag is then clear. */
  public boolean wasInterrupted() {
    return pool.wasInterrupted();
  }

  /** No more requests are ever in flight: under a rate, the others wait in the client. */
  public int mostConnections() {
    return mostConnections;
  }

  public boolean fixesOutput() {
    return bodies.fixesOutput();
  }

  public List<String> notices() {
    return List.copyOf(notices);
  }

  @Override
  public void close() {
    pool.close();
  }
}
