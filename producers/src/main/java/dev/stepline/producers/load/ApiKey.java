package dev.stepline.producers.load;

import dev.stepline.schemas.BadInputException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A server's key. It prints as the name of its variable. */
public final class ApiKey {

  public static final ApiKey NONE = new ApiKey("no key", null);

  private final String variable;
  private final @Nullable String secret;

  private ApiKey(String variable, @Nullable String secret) {
    this.variable = variable;
    this.secret = secret;
  }

  /** From the first of these variables that is set. */
  public static ApiKey find(List<String> variables, Map<String, String> environment) {
    for (String variable : variables) {
      String secret = environment.getOrDefault(variable, "").strip();
      if (!secret.chars().allMatch(c -> c >= ' ' && c <= '~')) {
        throw new BadInputException(variable + " has a character that cannot be in a key");
      } else if (!secret.isEmpty()) {
        return new ApiKey(variable, secret);
      }
    }
    return NONE;
  }

  public @Nullable String secret() {
    return secret;
  }

  /** Some servers repeat a key that they refuse. */
  String hideIn(String text) {
    return secret == null ? text : text.replace(secret, "[key]");
  }

  @Override
  public String toString() {
    return variable;
  }
}
