package dev.stepline.producers.load;

import dev.stepline.schemas.BadInputException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * How requests are made, whatever the load.
 *
 * @param timeout for a whole request
 * @param seed decides the prompts' text and the arrivals
 * @param repeatPrompts leaves out what makes prompts differ from an earlier test's
 * @param fixedOutput whether to send {@code ignore_eos}; null for where the server takes it
 * @param extraBody a JSON object of fields to add to each request; a null removes a field
 */
public record ClientOptions(
    Duration timeout,
    long seed,
    boolean repeatPrompts,
    @Nullable Boolean fixedOutput,
    String extraBody) {

  public static final ClientOptions DEFAULTS =
      new ClientOptions(Duration.ofMinutes(2), 1, false, null, "{}");

  public ClientOptions {
    if (timeout.toMillis() <= 0) {
      throw new BadInputException("--timeout must be above 0");
    }
    RequestBodies.extraFields(extraBody);
  }
}
