package dev.stepline.cli;

import dev.stepline.connectors.storage.S3Options;
import java.net.URI;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags for {@code s3://} locations. Credentials come from the AWS SDK's chain alone. */
final class S3Flags {
  @Option(names = "--s3-endpoint", paramLabel = "URL", description = "An S3-compatible store.")
  private @Nullable URI endpoint;

  @Option(
      names = "--s3-region",
      paramLabel = "REGION",
      description = "Default: the AWS SDK's, else us-east-1.")
  private @Nullable String region;

  @Option(
      names = "--s3-path-style",
      negatable = true,
      description = "Put the bucket in the URL's path. Default: on with a custom endpoint.")
  private @Nullable Boolean pathStyle;

  S3Options options() {
    return new S3Options(endpoint, region, pathStyle);
  }
}
