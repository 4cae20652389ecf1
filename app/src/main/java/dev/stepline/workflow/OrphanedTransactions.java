package dev.stepline.workflow;

import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Threads;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.kafka.clients.admin.TransactionListing;
import org.apache.kafka.clients.admin.TransactionState;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Aborts the open transaction of an instance that has left the group for good, as when its machine
 * or its state folder is gone. Until then nobody can take over its runs or read past its records,
 * and Kafka would wait for the transaction's timeout of minutes. A mistake is harmless: an instance
 * that is fenced while alive joins again, and repeats its uncommitted work.
 */
final class OrphanedTransactions implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(OrphanedTransactions.class);
  private static final Duration EVERY = Duration.ofSeconds(2);
  private static final Duration OPEN_AT_LEAST = Duration.ofSeconds(5);

  private final Admin admin;
  private final String applicationId;
  private final Consumer<String> messages;
  private final ScheduledExecutorService thread = Threads.scheduler("stepline-transactions");

  /** Kafka Streams begins the ids of an instance's transactions and of its clients alike. */
  private final Pattern instance;

  OrphanedTransactions(KafkaAccess kafka, String applicationId, Consumer<String> messages) {
    this.admin = Admin.create(kafka.config(Map.of()));
    this.applicationId = applicationId;
    this.messages = messages;
    this.instance = Pattern.compile(Pattern.quote(applicationId) + "-[0-9a-f-]{36}-");
    Threads.repeat(thread, EVERY, this::look, messages);
  }

  private void look() {
    try {
      List<String> orphans = orphansAmong(longOpen());
      if (!orphans.isEmpty()) {
        admin.fenceProducers(orphans).all().get();
        messages.accept(
            "Aborted the unfinished work of an instance that is gone; it is done again");
      }
    } catch (ExecutionException e) {
      LOG.debug("transactions are left to their timeout", e);
    } catch (InterruptedException closed) {
      Thread.currentThread().interrupt();
    }
  }

  private List<String> longOpen() throws ExecutionException, InterruptedException {
    var wanted =
        new ListTransactionsOptions()
            .filterStates(List.of(TransactionState.ONGOING))
            .filterOnDuration(OPEN_AT_LEAST.toMillis());
    return admin.listTransactions(wanted).all().get().stream()
        .map(TransactionListing::transactionalId)
        .filter(id -> instanceOf(id) != null)
        .toList();
  }

  private List<String> orphansAmong(List<String> transactions)
      throws ExecutionException, InterruptedException {
    if (transactions.isEmpty()) {
      return transactions;
    }
    Set<@Nullable String> members = new HashSet<>();
    admin
        .describeConsumerGroups(List.of(applicationId))
        .all()
        .get()
        .values()
        .forEach(
            group -> group.members().forEach(member -> members.add(instanceOf(member.clientId()))));
    // A member with a client.id of the user's could own any of them.
    return members.contains(null)
        ? List.of()
        : transactions.stream().filter(id -> !members.contains(instanceOf(id))).toList();
  }

  private @Nullable String instanceOf(String id) {
    Matcher start = instance.matcher(id);
    return start.lookingAt() ? start.group() : null;
  }

  @Override
  public void close() {
    thread.shutdownNow();
    admin.close(Duration.ZERO);
  }
}
