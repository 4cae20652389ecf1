package dev.stepline.connectors.storage;

import dev.stepline.schemas.BadInputException;
import java.net.URI;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * How to reach S3. What is null comes from the AWS SDK's own settings, as credentials always do.
 *
 * @param pathStyle whether the bucket goes in the path; by default, only with a custom endpoint
 */
public record S3Options(
    @Nullable URI endpoint, @Nullable String region, @Nullable Boolean pathStyle) {
  public static final S3Options DEFAULTS = new S3Options(null, null, null);

  public S3Options {
    if (endpoint != null) {
      boolean plain =
          endpoint.getUserInfo() == null
              && endpoint.getQuery() == null
              && endpoint.getFragment() == null;
      if (!plain
          || endpoint.getHost() == null
          || !Set.of("http", "https").contains(String.valueOf(endpoint.getScheme()))) {
        // The address is not repeated: it may hold a password.
        throw new BadInputException(
            "the S3 endpoint must be http(s)://host[:port], with no user, password or query");
      }
    }
  }
}
